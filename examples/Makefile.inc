include examples/asio/Makefile.inc
include examples/cached/Makefile.inc
include examples/chat/Makefile.inc
include examples/config/Makefile.inc
include examples/demo/Makefile.inc
include examples/plugin/Makefile.inc
