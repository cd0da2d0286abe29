check_PROGRAMS += tests/packaging/other_releases
tests_packaging_other_releases_LDADD = libhccl.la $(LDADD)
TESTS += tests/packaging/other_releases tests/packaging/test_abi_rules.sh \
	tests/packaging/test_exports.sh
EXTRA_DIST += tests/packaging/check_install.sh tests/packaging/test_abi_rules.sh \
	tests/packaging/test_exports.sh \
	tests/packaging/outside/CMakeLists.txt tests/packaging/outside/ranks.c \
	tests/packaging/outside/sum.c

installcheck-local:
	CC='$(CC) $(SANITIZER_CFLAGS)' CXX='$(CXX) $(SANITIZER_CFLAGS)' \
		$(srcdir)/tests/packaging/check_install.sh '$(bindir)' '$(libdir)' '$(includedir)'
