TESTS += tests/structure/test_structure.sh
EXTRA_DIST += tests/structure/definitions.awk tests/structure/includes.awk \
	tests/structure/test_structure.sh
