/* The strong pointer for every place that the collector does not read. */
#ifndef WISP_CXX_ROOT_HPP
#define WISP_CXX_ROOT_HPP

#include <wisp/cxx/pointers.hpp>

namespace wisp
{

/* Keeps an object alive from a global, a handler, a coroutine or any memory from `new`. Making one
 * from another kind of pointer needs a scope, and fails with EINVAL unless that points into a
 * managed object. Any thread may copy, move or destroy one, in or out of a scope. A copy may park
 * outside one, and can fail with ENOMEM. It must be null or gone before its heap is destroyed. */
template <class T> class root : public detail::strong<root<T>, T>
{
  public:
    constexpr root() noexcept = default;
    template <class P, class = detail::if_points_to<P, T>> root(const P &obj) : obj_(obj)
    {
        if (!obj_)
            return;
        wisp_thread *t = detail::thread_for("wisp::root");
        heap_ = wisp_thread_heap(t);
        cell_ =
            detail::or_throw(wisp_root_new(t, detail::or_throw(wisp__cxx_object_holding(t, obj_))));
    }
    root(const root &other) : obj_(other.obj_), heap_(other.heap_), cell_(other.copy_cell())
    {
    }
    template <class U, class = detail::if_points_to<U *, T>>
    root(const root<U> &other) : obj_(other.obj_), heap_(other.heap_), cell_(other.copy_cell())
    {
    }
    root(root &&other) noexcept
        : obj_(std::exchange(other.obj_, nullptr)), heap_(other.heap_),
          cell_(std::exchange(other.cell_, nullptr))
    {
    }
    ~root()
    {
        wisp_root_free(cell_);
    }
    root &operator=(root other) noexcept
    {
        std::swap(obj_, other.obj_);
        std::swap(heap_, other.heap_);
        std::swap(cell_, other.cell_);
        return *this;
    }

    T *get() const noexcept
    {
        return obj_;
    }

  private:
    template <class> friend class root;

    wisp_root *copy_cell() const
    {
        if (!cell_)
            return nullptr;
        wisp_thread *t = detail::or_throw(wisp_current(heap_));
        return detail::or_throw(wisp_root_new(t, wisp_root_get(cell_)));
    }

    T *obj_ = nullptr; /* perhaps a base or a field of the cell's object */
    wisp_heap *heap_ = nullptr;
    wisp_root *cell_ = nullptr;
};

} // namespace wisp

template <class T> struct std::hash<wisp::root<T>> : std::hash<T *> {
};

#endif
