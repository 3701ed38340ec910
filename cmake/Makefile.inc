# The package for CMake's find_package. make writes it, since configure leaves $(libdir) unexpanded.
cmakedir = $(libdir)/cmake/wisp
nodist_cmake_DATA = cmake/wisp-config.cmake cmake/wisp-config-version.cmake
EXTRA_DIST += cmake/wisp-config.cmake.in cmake/wisp-config-version.cmake.in
CLEANFILES += $(nodist_cmake_DATA)

cmake/%.cmake: cmake/%.cmake.in Makefile
	$(AM_V_GEN)$(MKDIR_P) $(@D) && sed -e 's|@version[@]|$(PACKAGE_VERSION)|' \
	    -e 's|@libdir[@]|$(libdir)|' -e 's|@includedir[@]|$(includedir)|' \
	    -e 's|@gcc_flags[@]|$(filter-out -Wno-%,$(SCAN_CFLAGS))|' \
	    -e 's|@static_libs[@]|$(CK_LIBS) $(OFFHEAP_STATIC_LIBS)|' \
	    -e 's|@json_static_libs[@]|$(YAJL_STATIC_LIBS)|' $< >$@
