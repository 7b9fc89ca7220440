libcore_la_SOURCES += \
	scout/activator.c \
	scout/reclaim.c scout/reclaim.h \
	scout/rollcall.c scout/rollcall.h \
	scout/scout.h \
	scout/time.c

scout_lua = \
	scout/fire.lua
BUILT_SOURCES += $(scout_lua:.lua=.inc)
EXTRA_DIST += $(scout_lua)
