# One non-recursive Makefile, for GNU make. Each folder's Makefile.inc adds its own files to these:
#
#   libwisp_la_SOURCES += lib/layer/file.c     private headers need no listing
#   wisp_tests += tests/name                   a TAP program, built from tests/name.c
#   wisp_test_scripts += tests/name.sh         a TAP script, .sh or .py
#   bin_PROGRAMS, noinst_PROGRAMS              these set name_LDADD = libwisp.la
#
# Test programs link libwisp-testing.a: the same sources with the seams of lib/base/testing.h.
# Whatever is under tests/ is compiled with WISP_TESTING, and may include private headers.

ACLOCAL_AMFLAGS = -I m4

wisp_tests =
wisp_test_scripts =
bin_PROGRAMS =
noinst_PROGRAMS =
noinst_LTLIBRARIES =
check_PROGRAMS = $(wisp_tests)
check_LTLIBRARIES =
EXTRA_DIST = $(wisp_test_scripts) docs scripts .ci .clang-format .clang-tidy
CLEANFILES =

# The flags that keep pointers visible to the stack scan cost a little speed. These objects need none:
# the collector's inner loops, which never park, and the benchmarks' peers.
never_scanned = lib/collect/%marker lib/collect/%scan_ops lib/collect/%sweep_page lib/heap/% \
    bench/peers/% bench/work/peers_% bench/work/%get_raw bench/work/%get_table
scan_flags = $(if $(filter $(never_scanned),$(basename $@)),-DWISP_NO_PRAGMA,$(SCAN_CFLAGS) \
    $(if $(filter %.c,$<),$(SCAN_CLANG_FLAGS)))
# DEFS reaches every compilation and no link.
DEFS = -D_GNU_SOURCE $(WISP_DEFINES) $(scan_flags)
AM_CPPFLAGS = -I$(srcdir)/include -I$(srcdir)/lib $(CK_CFLAGS) $(OFFHEAP_CFLAGS) \
    $(if $(filter tests/%,$@),-DWISP_TESTING)
AM_CFLAGS = -std=gnu11 -pthread $(WARN_CFLAGS)
AM_CXXFLAGS = -std=c++17 -pthread $(WARN_CXXFLAGS)
AM_LDFLAGS = -pthread

# The library. It is never unloaded: exiting threads call its destructors.
wisp_libs = $(CK_LIBS) $(OFFHEAP_LIBS)
lib_LTLIBRARIES = libwisp.la
libwisp_la_SOURCES =
libwisp_la_CFLAGS = $(AM_CFLAGS) -fvisibility=hidden -fno-semantic-interposition
libwisp_la_LIBADD = $(wisp_libs)
libwisp_la_LINK = AR='$(AR)' RANLIB='$(RANLIB)' \
    $(SHELL) $(srcdir)/scripts/link-library '$(JEMALLOC_OBJECT)' \
    $(LIBTOOL) $(AM_V_lt) --tag=CC $(LIBTOOLFLAGS) --mode=link $(CCLD) $(libwisp_la_CFLAGS) $(CFLAGS) \
    -version-info $(WISP_VERSION_INFO) -Wl,-z,nodelete -Wl,-Bsymbolic-functions $(LDFLAGS) -o $@

pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA = wisp.pc

# The manual keeps its place beside the README, so that the links between them hold.
manual = $(shell cd $(srcdir) && find README.md docs -type f -not -name '.*' -not -name '*~')
install-data-local:
	for file in $(manual); do \
	    $(MKDIR_P) "$(DESTDIR)$(docdir)/$$(dirname $$file)" && \
	    $(INSTALL_DATA) "$(srcdir)/$$file" "$(DESTDIR)$(docdir)/$$file" || exit; done
uninstall-local:
	for file in $(manual); do rm -f "$(DESTDIR)$(docdir)/$$file"; done

# Tests.
check_LIBRARIES = libwisp-testing.a
libwisp_testing_a_SOURCES = $(libwisp_la_SOURCES)
libwisp_testing_a_CPPFLAGS = $(AM_CPPFLAGS) -DWISP_TESTING
LDADD = libwisp-testing.a $(wisp_libs) -lm

TESTS = $(wisp_tests) $(wisp_test_scripts)
TEST_EXTENSIONS = .sh .py
tap_driver = env AM_TAP_AWK='$(AWK)' $(SHELL) $(top_srcdir)/build-aux/tap-driver.sh
LOG_DRIVER = $(tap_driver)
SH_LOG_DRIVER = $(tap_driver)
PY_LOG_DRIVER = $(tap_driver)
# A hang fails its test instead of holding up the run.
TEST_SECONDS = 900
test_timeout = timeout -k 10 $(TEST_SECONDS)
# WISP_TEST_RUNNER is a command to run programs under, such as valgrind.
LOG_COMPILER = $(test_timeout) $(WISP_TEST_RUNNER)
SH_LOG_COMPILER = $(test_timeout) bash
PY_LOG_COMPILER = $(test_timeout) python3 -B
AM_TESTS_ENVIRONMENT = export top_srcdir='$(abs_top_srcdir)' top_builddir='$(abs_top_builddir)' \
    CC='$(CC)' CFLAGS='$(CFLAGS)' CXX='$(CXX)' CXXFLAGS='$(CXXFLAGS)' LDFLAGS='$(LDFLAGS)' \
    TEST_LIBS='$(wisp_libs) $(LIBS) -lm' \
    WARN_CFLAGS='$(WARN_CFLAGS)' WITH_JEMALLOC='$(WITH_JEMALLOC)';

# For scripts/test. check-named runs $(TESTS) without first building every other program.
.PHONY: list-tests check-named
list-tests:
	@echo $(TESTS)
check-named:
	@$(MAKE) $(AM_MAKEFLAGS) check-TESTS check_PROGRAMS= check_LTLIBRARIES=

# Sources that no rule names, such as private headers, are distributed wherever they are.
unlisted = *.h *.hpp *.c *.cpp *.sh *.py *.md *.mk *.txt *.json *.pml
dist-hook:
	cd $(srcdir) && find $$(ls -d lib tests stress bench examples models 2>/dev/null) \
	    \( -false $(patsubst %,-o -name '%',$(unlisted)) \) -not -path '*/.libs/*' \
	    | while read -r file; do copy='$(abspath $(distdir))'/$$file; \
	        test -e "$$copy" || { mkdir -p "$${copy%/*}" && cp -p "$$file" "$$copy"; } || exit; done

include include/Makefile.inc
include lib/Makefile.inc
include examples/Makefile.inc
include scripts/Makefile.inc
include tests/Makefile.inc
include stress/Makefile.inc
include bench/Makefile.inc
include bench/cached/Makefile.inc
include bench/cxx/Makefile.inc
include cmake/Makefile.inc
include models/Makefile.inc
include abi/Makefile.inc
