CFLAGS = -std=c11 -pedantic -Wall -Werror -fPIC $(shell pkg-config --cflags wisp)
CXXFLAGS = -std=c++17 -pedantic -Wall -Werror $(shell pkg-config --cflags wisp)
shared = $(shell pkg-config --libs wisp)
static = -static $(shell pkg-config --static --libs wisp)

all: c-shared c-static cxx-shared cxx-static mixed module.so host

c-%: main.c item.o
	$(CC) $(CFLAGS) $^ $($*) -o $@
cxx-%: main.cpp item.o
	$(CXX) $(CXXFLAGS) $^ $($*) -o $@
# A C program with a C++ library: libstdc++ is then no nearer than jemalloc in load order.
cxx-part.so: main.cpp item.o
	$(CXX) $(CXXFLAGS) -shared -fPIC $^ -o $@
mixed: cxx-part.so
	$(CC) -Wl,--no-as-needed $(shared) $(abspath $<) -o $@
module.so: module.c item.o
	$(CC) $(CFLAGS) -shared $^ $(shared) -o $@
host: host.c
	$(CC) -pthread $^ -ldl -o $@
