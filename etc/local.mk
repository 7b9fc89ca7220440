EXTRA_DIST += etc/packages etc/quickstart etc/setup.sh etc/examples/orders

# For editors.
dist_pkgdata_DATA = etc/manifest.schema.json

# The installed sample keeps its data under localstatedir, and never replaces a file that is there.
EXTRA_DIST += etc/hotmesh.conf
installed_conf = $(DESTDIR)$(sysconfdir)/hotmesh.conf
print_conf = sed 's|^.data_dir = .*|data_dir = "$(localstatedir)/lib/hotmesh";|' \
	$(srcdir)/etc/hotmesh.conf

install-data-local:
	$(MKDIR_P) "$(DESTDIR)$(sysconfdir)"
	test -e "$(installed_conf)" || $(print_conf) >"$(installed_conf)"

uninstall-local:
	if $(print_conf) | cmp -s - "$(installed_conf)"; then rm -f "$(installed_conf)"; fi
include etc/examples/workers/local.mk
include etc/examples/workflows/local.mk
