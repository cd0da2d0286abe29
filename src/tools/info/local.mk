bin_PROGRAMS += tutti-info
info_reports = src/tools/info/info.h src/tools/info/describe.c src/tools/info/diagnose.c
tutti_info_SOURCES = $(info_reports) src/tools/info/gather.c src/tools/info/main.c \
	ucx_transport/devices/resources.c ucx_transport/devices/resources.h
tutti_info_LDADD = libcore.la
dist_man_MANS += src/tools/info/tutti-info.1

check_PROGRAMS += src/tools/info/settings_page
src_tools_info_settings_page_LDADD = libcore.la
dist_doc_DATA += docs/settings.md

.PHONY: settings-page
settings-page: src/tools/info/settings_page
	$< >$(srcdir)/docs/settings.md

check_PROGRAMS += tests/info/test_reports
tests_info_test_reports_SOURCES = tests/info/test_reports.c $(info_reports)
TESTS += tests/info/test_reports tests/info/test_info.sh
EXTRA_DIST += tests/info/test_info.sh
