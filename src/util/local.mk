libcore_la_SOURCES += \
	src/util/base.h \
	src/util/c_locale.h \
	src/util/error.c src/util/error.h \
	src/util/log.c src/util/log.h \
	src/util/names.c src/util/names.h \
	src/util/parse.c src/util/parse.h \
	src/util/process.c src/util/process.h \
	src/util/run_time.c \
	src/util/setting_kinds.c src/util/setting_kinds.h \
	src/util/settings.c src/util/settings.h \
	src/util/system.c src/util/system.h
