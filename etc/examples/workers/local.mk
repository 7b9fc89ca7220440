noinst_PROGRAMS += etc/examples/workers/measure
etc_examples_workers_measure_SOURCES = etc/examples/workers/measure.c
etc_examples_workers_measure_LDADD = libhotmesh.la $(JSON_C_LIBS)
etc_examples_workers_measure_LDFLAGS = -no-install

EXTRA_DIST += \
	etc/examples/workers/checksum.sh \
	etc/examples/workers/hotmesh.conf \
	etc/examples/workers/shout.js \
	etc/examples/workers/text.yaml \
	etc/examples/workers/words.py
