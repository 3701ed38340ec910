# The layers, from the lowest up.
include lib/base/Makefile.inc
include lib/reflect/Makefile.inc
include lib/heap/Makefile.inc
include lib/world/Makefile.inc
include lib/collect/Makefile.inc
include lib/runtime/Makefile.inc
include lib/containers/Makefile.inc
include lib/events/Makefile.inc
include lib/assets/Makefile.inc
include lib/inspect/Makefile.inc
include lib/json/Makefile.inc
