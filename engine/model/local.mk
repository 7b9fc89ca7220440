libcore_la_SOURCES += \
	engine/model/diagram.h \
	engine/model/model.h
