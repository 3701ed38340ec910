/* wisp for C++17: managed classes, smart pointers, containers and events, over the C API, which
 * this header includes. The manual's page on C++ is its guide.
 *
 * Failure: std::bad_alloc for ENOMEM, and otherwise std::system_error with wisp_last_error.
 * "Needs a scope" means a wisp::scope, and is checked. The other terms are those of wisp.h.
 * The namespace wisp::detail is private. */
#ifndef WISP_HPP
#define WISP_HPP

#if !defined(__cplusplus) || __cplusplus < 201703L
#error "wisp.hpp needs C++17 or later; wisp.h is the C API"
#elif !defined(__cpp_exceptions)
#error "wisp.hpp needs exceptions; wisp.h works without them"
#else

#include <wisp.h>

#include <wisp/cxx/allocator.hpp>
#include <wisp/cxx/cast.hpp>
#include <wisp/cxx/event.hpp>
#include <wisp/cxx/locks.hpp>
#include <wisp/cxx/make.hpp>
#include <wisp/cxx/pointers.hpp>
#include <wisp/cxx/root.hpp>
#include <wisp/cxx/scope.hpp>
#include <wisp/cxx/soft.hpp>
#include <wisp/cxx/vector.hpp>
#include <wisp/cxx/weak.hpp>

#endif
#endif
