libcore_la_SOURCES += \
	src/util/base.h \
	src/util/c_locale.h \
	src/util/calibration.c src/util/calibration.h \
	src/util/cgroup.c src/util/cgroup.h \
	src/util/error.c src/util/error.h \
	src/util/fork.c src/util/fork.h \
	src/util/log.c src/util/log.h \
	src/util/map.c src/util/map.h \
	src/util/names.c src/util/names.h \
	src/util/parse.c src/util/parse.h \
	src/util/process.c src/util/process.h \
	src/util/run_time.c \
	src/util/setting_kinds.c src/util/setting_kinds.h \
	src/util/settings.c src/util/settings.h \
	src/util/size_class.h \
	src/util/system.c src/util/system.h \
	src/util/text.c src/util/text.h
