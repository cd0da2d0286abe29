pkgconfigdir = $(libdir)/pkgconfig
cmakedir = $(libdir)/cmake/Tutti

pkgconfig_DATA = packaging/tutti.pc packaging/tutti-hccl.pc
cmake_DATA = packaging/TuttiConfig.cmake packaging/TuttiConfigVersion.cmake
CLEANFILES += $(pkgconfig_DATA) $(cmake_DATA)
EXTRA_DIST += $(pkgconfig_DATA:=.in) $(cmake_DATA:=.in)

private_libs = $(strip $(UCX_INSTALLED_LIBS) $(VERBS_LIBS) $(HWLOC_LIBS) $(CONTROL_LIBS) -lm -pthread)

# Written anew each time, since "make install prefix=DIR" changes them without touching a file.
.PHONY: $(pkgconfig_DATA) $(cmake_DATA)
$(pkgconfig_DATA) $(cmake_DATA):
	@$(MKDIR_P) $(@D)
	@rm -f $@
	@$(SED) -e 's|[@]prefix@|$(prefix)|' -e 's|[@]version@|$(VERSION)|' \
		-e 's|[@]libdir@|$(libdir)|' -e 's|[@]includedir@|$(includedir)|' \
		-e 's|[@]pc_libdir@|$(libdir:$(prefix)/%=$${prefix}/%)|' \
		-e 's|[@]pc_includedir@|$(includedir:$(prefix)/%=$${prefix}/%)|' \
		-e 's|[@]private_libs@|$(private_libs)|' $(srcdir)/$@.in >$@

# libtool's archives would name this build directory, and nothing needs them once all is installed.
install-exec-hook:
	cd '$(DESTDIR)$(libdir)' && rm -f $(notdir $(lib_LTLIBRARIES)) \
		$(addprefix $(PACKAGE)/,$(pkglib_LTLIBRARIES))

uninstall-hook:
	for library in $(basename $(notdir $(lib_LTLIBRARIES))); do \
		rm -f '$(DESTDIR)$(libdir)'/$$library.a '$(DESTDIR)$(libdir)'/$$library.so*; \
	done
	rm -f $(addprefix '$(DESTDIR)$(pkglibdir)'/,$(pkglib_LTLIBRARIES:.la=.so))

# The stored description of each library's interface: public types only, and no paths.
abi_libraries = $(basename $(notdir $(lib_LTLIBRARIES)))
abi_dump = abidw --headers-dir $(srcdir)/include --drop-private-types --exported-interfaces-only \
	--drop-undefined-syms --no-corpus-path --no-comp-dir-path --no-elf-needed --no-show-locs \
	--short-locs --no-parameter-names --type-id-style hash
EXTRA_DIST += packaging/compare_abi.sh packaging/libtutti.abi packaging/libtutti-hccl.abi

.PHONY: check-abi update-abi
check-abi: $(lib_LTLIBRARIES)
	@for library in $(abi_libraries); do \
		$(abi_dump) --out-file .libs/$$library.abi .libs/$$library.so || exit; \
		$(srcdir)/packaging/compare_abi.sh $(srcdir)/packaging/$$library.abi .libs/$$library.abi || { \
			echo "FAIL: $$library changes its stored interface, which may only be added to"; \
			exit 1; }; \
		echo "PASS: $$library keeps its stored interface"; \
	done

# After the check, so that a stored description only ever gains entries.
update-abi: check-abi
	cp $(abi_libraries:%=.libs/%.abi) $(srcdir)/packaging/

dist_doc_DATA += docs/building.md
