network_tests = tests/network/ports tests/network/lanes tests/network/regions \
	tests/network/pipeline tests/network/options tests/network/calibration tests/network/start_up
check_PROGRAMS += $(network_tests)
TESTS += $(network_tests)

tests_network_pipeline_LDFLAGS = -Wl,--wrap=ucp_tag_recv_nbx
tests_network_options_SOURCES = tests/network/options.c tests/tools/shell.c tests/tools/shell.h
tests_network_calibration_SOURCES = tests/network/calibration.c tests/tools/shell.c \
	tests/tools/shell.h
tests_network_calibration_LDADD = $(machine_libraries)
