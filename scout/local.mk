libcore_la_SOURCES += scout/reclaim.c scout/reclaim.h
