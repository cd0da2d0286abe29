libcore_la_SOURCES += \
	src/reduce/avx2.c \
	src/reduce/avx512.c \
	src/reduce/float_mode.h \
	src/reduce/kernels.h \
	src/reduce/neon.c \
	src/reduce/pairs.c src/reduce/pairs.h \
	src/reduce/portable.c \
	src/reduce/reduce.c src/reduce/reduce.h \
	src/reduce/soft_float16.h \
	src/reduce/store.c src/reduce/store.h \
	src/reduce/vector.h
dist_doc_DATA += docs/reductions.md
