# Each is compiled into hotmesh-supervisor, and served as /console/NAME; index.html is also /.
console_files = \
	supervisor/http/console/index.html
