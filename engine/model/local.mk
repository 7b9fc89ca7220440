libcore_la_SOURCES += \
	engine/model/activity.c \
	engine/model/compiler.h \
	engine/model/critic.c \
	engine/model/critic.h \
	engine/model/diagram.c \
	engine/model/diagram.h \
	engine/model/escalation.c \
	engine/model/flow.c \
	engine/model/graph.c \
	engine/model/keys.c \
	engine/model/limit.c \
	engine/model/loader.c \
	engine/model/loader.h \
	engine/model/mapping.c \
	engine/model/model.c \
	engine/model/model.h \
	engine/model/node.c \
	engine/model/node.h \
	engine/model/paths.c \
	engine/model/reader.c \
	engine/model/retry.c \
	engine/model/scalar.c \
	engine/model/schedule.c \
	engine/model/schema.c \
	engine/model/stats.c \
	engine/model/transition.c
