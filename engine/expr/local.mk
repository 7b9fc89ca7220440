libcore_la_SOURCES += \
	engine/expr/append.c engine/expr/append.h \
	engine/expr/compile.c \
	engine/expr/convert.c engine/expr/convert.h \
	engine/expr/date.c engine/expr/date.h \
	engine/expr/eval.c \
	engine/expr/expr.h \
	engine/expr/fn_operators.c \
	engine/expr/function.c engine/expr/function.h \
	engine/expr/runtime.c engine/expr/runtime.h \
	engine/expr/tree.h \
	engine/expr/units.c engine/expr/units.h
