check_LTLIBRARIES += tests/control/libmember.la
tests_control_libmember_la_SOURCES = tests/control/member.c tests/control/member.h
control_ldadd = tests/control/libmember.la $(LDADD)

control_tests = tests/control/bootstrap tests/control/bootstrap_errors tests/control/failures \
	tests/control/diagnosis tests/control/authentication tests/control/resources \
	tests/control/launchers tests/control/nesting tests/control/networks tests/control/cgroups
check_PROGRAMS += $(control_tests)
TESTS += $(control_tests)
threaded_tests += tests/control/failures tests/control/diagnosis

tests_control_bootstrap_LDADD = $(control_ldadd)
tests_control_bootstrap_errors_LDADD = $(control_ldadd)
tests_control_failures_LDADD = $(control_ldadd)
tests_control_diagnosis_LDADD = $(control_ldadd)
tests_control_authentication_LDADD = $(control_ldadd)
tests_control_resources_LDADD = $(control_ldadd)
tests_control_launchers_LDADD = $(control_ldadd)
tests_control_nesting_SOURCES = tests/control/nesting.c tests/tools/shell.c tests/tools/shell.h
tests_control_networks_LDADD = $(control_ldadd)
tests_control_resources_LDFLAGS = $(scarcity_ldflags)

# libFuzzer needs clang, whatever compiler builds the rest.
FUZZ_CC = clang
FUZZ_SECONDS = 10
EXTRA_DIST += tests/control/fuzz.c
CLEANFILES += tests/control/fuzz

.PHONY: check-fuzz
check-fuzz:
	$(MKDIR_P) tests/control
	$(FUZZ_CC) -std=c11 -g -O1 -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all -I. \
		$(AM_CPPFLAGS) $(srcdir)/tests/control/fuzz.c $(srcdir)/src/util/*.c \
		$(srcdir)/src/control/*.c $(srcdir)/src/net/*.c $(srcdir)/src/bootstrap/*.c $(CONTROL_LIBS) -lm \
		-o tests/control/fuzz
	tests/control/fuzz -max_total_time=$(FUZZ_SECONDS) -verbosity=0 -print_final_stats=1
