libcore_la_SOURCES += \
	src/net/acceptor.c src/net/acceptor.h \
	src/net/address.c src/net/address.h \
	src/net/auth.c src/net/auth.h \
	src/net/connection.c src/net/connection.h \
	src/net/descriptor.c src/net/descriptor.h \
	src/net/handshake.c

dist_doc_DATA += docs/security.md
