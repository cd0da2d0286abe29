layer_tests = \
	tests/layers/actions \
	tests/layers/agree \
	tests/layers/deaths \
	tests/layers/group_examples \
	tests/layers/group_rules \
	tests/layers/hierarchy \
	tests/layers/latch \
	tests/layers/no_memory \
	tests/layers/reduce_scatterv \
	tests/layers/spmd \
	tests/layers/values \
	tests/layers/waits

if HAVE_CXX
layer_tests += tests/layers/values_cxx
tests_layers_values_cxx_SOURCES = tests/layers/values_cxx.cpp
tests_layers_values_cxx_CXXFLAGS = $(AM_CXXFLAGS) -std=gnu++11
endif

check_PROGRAMS += $(layer_tests)
TESTS += $(layer_tests)
threaded_tests += tests/layers/actions tests/layers/group_rules tests/layers/latch \
	tests/layers/spmd tests/layers/waits
tests_layers_deaths_LDFLAGS = -Wl,--wrap=tutti_comm_create
tests_layers_no_memory_LDFLAGS = $(scarcity_ldflags)
EXTRA_DIST += tests/layers/registries.h tests/layers/setups.h
