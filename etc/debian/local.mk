EXTRA_DIST += etc/debian/build etc/debian/control etc/debian/postinst etc/debian/postrm \
	etc/debian/prerm etc/hotmesh.logrotate etc/hotmesh.service

# The package has a build of its own, so this one's options and folders do not reach it.
.PHONY: deb
deb:
	$(MAKE) $(AM_MAKEFLAGS) distdir distdir=.build-deb
	MAKEFLAGS= CC="$(CC)" .build-deb/etc/debian/build $(VERSION) .
	rm -rf .build-deb
