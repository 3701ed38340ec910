include_HEADERS = include/wisp.h include/wisp.hpp
pkginclude_HEADERS = \
    include/wisp/abi.h \
    include/wisp/array.h \
    include/wisp/atomic.h \
    include/wisp/base.h \
    include/wisp/block.h \
    include/wisp/buffer.h \
    include/wisp/cast.h \
    include/wisp/census.h \
    include/wisp/compiler.h \
    include/wisp/config.h \
    include/wisp/ephemeron_map.h \
    include/wisp/event.h \
    include/wisp/field.h \
    include/wisp/heap.h \
    include/wisp/loader.h \
    include/wisp/lock.h \
    include/wisp/map.h \
    include/wisp/metrics.h \
    include/wisp/object.h \
    include/wisp/path.h \
    include/wisp/phase.h \
    include/wisp/reflect.h \
    include/wisp/request.h \
    include/wisp/root.h \
    include/wisp/snapshot.h \
    include/wisp/soft.h \
    include/wisp/soft_class.h \
    include/wisp/stats.h \
    include/wisp/string.h \
    include/wisp/thread.h \
    include/wisp/trace.h \
    include/wisp/type.h \
    include/wisp/value.h \
    include/wisp/weak.h \
    include/wisp/why.h

cxxincludedir = $(pkgincludedir)/cxx
cxxinclude_HEADERS = \
    include/wisp/cxx/allocator.hpp \
    include/wisp/cxx/cast.hpp \
    include/wisp/cxx/describe.h \
    include/wisp/cxx/event.hpp \
    include/wisp/cxx/locks.hpp \
    include/wisp/cxx/make.hpp \
    include/wisp/cxx/pointers.hpp \
    include/wisp/cxx/root.hpp \
    include/wisp/cxx/scope.hpp \
    include/wisp/cxx/soft.hpp \
    include/wisp/cxx/support.h \
    include/wisp/cxx/vector.hpp \
    include/wisp/cxx/weak.hpp

if HAVE_YAJL
pkginclude_HEADERS += include/wisp/json.h
endif
