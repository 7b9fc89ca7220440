libcore_la_SOURCES += \
	engine/schema/equal.c engine/schema/equal.h \
	engine/schema/schema.h \
	engine/schema/validate.c
