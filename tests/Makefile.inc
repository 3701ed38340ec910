wisp_test_scripts += tests/demo.sh tests/docs.sh tests/headers.sh tests/released.sh tests/ship.sh

include tests/assets/Makefile.inc
include tests/blocks/Makefile.inc
include tests/concurrent/Makefile.inc
include tests/containers/Makefile.inc
include tests/core/Makefile.inc
include tests/cxx/Makefile.inc
include tests/faults/Makefile.inc
include tests/guest/Makefile.inc
include tests/hidden/Makefile.inc
include tests/inspect/Makefile.inc
include tests/json/Makefile.inc
include tests/maps/Makefile.inc
include tests/memory/Makefile.inc
include tests/reflect/Makefile.inc
include tests/servers/Makefile.inc
