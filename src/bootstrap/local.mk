libcore_la_SOURCES += \
	src/bootstrap/bootstrap.c src/bootstrap/bootstrap.h \
	src/bootstrap/connect.c \
	src/bootstrap/environment.c src/bootstrap/environment.h \
	src/bootstrap/file.c \
	src/bootstrap/launcher.c src/bootstrap/launcher.h \
	src/bootstrap/listener.c \
	src/bootstrap/nesting.c \
	src/bootstrap/pmi.c \
	src/bootstrap/pmix.c \
	src/bootstrap/resolve.c \
	src/bootstrap/root.c src/bootstrap/root.h \
	src/bootstrap/unique_id.c

dist_doc_DATA += docs/launching.md
