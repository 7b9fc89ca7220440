include engine/expr/local.mk
include engine/model/local.mk
include engine/queue/local.mk

libcore_la_SOURCES += \
	engine/step/event.c engine/step/event.h
