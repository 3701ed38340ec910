/* A growable array in the managed heap. */
#ifndef WISP_CXX_VECTOR_HPP
#define WISP_CXX_VECTOR_HPP

#include <wisp/cxx/allocator.hpp>

#include <algorithm>
#include <initializer_list>
#include <stdexcept>

namespace wisp
{

/* Like std::vector, but it keeps what its elements point to, and has no destructor. It belongs
 * where a member does. Its storage is guarded if T is, and lives as long as any iterator or
 * reference into it. Changing it needs a scope, and growth may park, block and fail as wisp_new.
 * Threads that share one need a lock. */
template <class T> class vector
{
  public:
    using value_type = T;
    using size_type = size_t;
    using difference_type = ptrdiff_t;
    using reference = T &;
    using const_reference = const T &;
    using iterator = T *;
    using const_iterator = const T *;
    using wisp_guarded = vector;

    constexpr vector() noexcept = default;
    explicit vector(size_t count)
    {
        resize(count);
    }
    vector(std::initializer_list<T> elements)
    {
        append(elements);
    }
    vector(const vector &other)
    {
        append(other);
    }
    vector(vector &&other) noexcept
    {
        swap(other);
    }
    vector &operator=(vector other) noexcept
    {
        swap(other);
        return *this;
    }

    /* clang-format off */
    size_t size() const noexcept { return size_; }
    size_t capacity() const noexcept { return capacity_; }
    bool empty() const noexcept { return size_ == 0; }
    T *data() noexcept { return data_; }
    T *begin() noexcept { return data_; }
    T *end() noexcept { return data_ + size_; }
    T &front() noexcept { return data_[0]; }
    T &back() noexcept { return data_[size_ - 1]; }
    T &operator[](size_t index) noexcept { return data_[index]; }
    T &at(size_t index) { return data_[checked(index)]; }
    const T *data() const noexcept { return data_; }
    const T *begin() const noexcept { return data_; }
    const T *end() const noexcept { return data_ + size_; }
    const T &front() const noexcept { return data_[0]; }
    const T &back() const noexcept { return data_[size_ - 1]; }
    const T &operator[](size_t index) const noexcept { return data_[index]; }
    const T &at(size_t index) const { return data_[checked(index)]; }

    void push_back(const T &element) { emplace_back(element); }
    void push_back(T &&element) { emplace_back(std::move(element)); }
    void pop_back() noexcept { truncate(size_ - 1); }
    void clear() noexcept { truncate(0); }
    T *erase(const T *place) { return erase(place, place + 1); }
    /* clang-format on */

    template <class... Args> T &emplace_back(Args &&...args)
    {
        if (WISP__UNLIKELY(size_ == capacity_)) {
            T element(std::forward<Args>(args)...); /* first, since `args` may be elements */
            grow(size_ + 1);
            ::new (end()) T(std::move(element));
        } else {
            ::new (end()) T(std::forward<Args>(args)...);
        }
        return data_[size_++];
    }

    T *insert(const T *place, T element)
    {
        ptrdiff_t index = place - data_;
        push_back(std::move(element));
        std::rotate(data_ + index, end() - 1, end());
        return data_ + index;
    }

    T *erase(const T *first, const T *last)
    {
        T *gap = data_ + (first - data_);
        if (first != last)
            truncate(static_cast<size_t>(std::move(gap + (last - first), end(), gap) - data_));
        return gap;
    }

    void resize(size_t count)
    {
        if (count > capacity_)
            grow(count);
        while (size_ < count)
            emplace_back();
        truncate(count);
    }

    void reserve(size_t count)
    {
        static_assert(std::is_trivially_destructible_v<T>,
                      "wisp::vector runs no destructors: use std::vector with wisp::allocator");
        if (count <= capacity_)
            return;
        T *moved = detail::new_elements<T>(count, detail::is_guarded<T> ? wisp__new_guarded_block
                                                                        : wisp_new_block);
        std::uninitialized_move(begin(), end(), moved);
        set_data(moved);
        capacity_ = count;
    }

    void swap(vector &other) noexcept
    {
        T *mine = data_;
        set_data(other.data_);
        other.set_data(mine);
        std::swap(size_, other.size_);
        std::swap(capacity_, other.capacity_);
    }

  private:
    size_t checked(size_t index) const
    {
        if (index >= size_)
            throw std::out_of_range("wisp::vector::at");
        return index;
    }

    void set_data(T *elements) noexcept
    {
        /* Release pairs with a concurrent marker's read, as for a member. */
        __atomic_store_n(&data_, elements, __ATOMIC_RELEASE);
        detail::stored(&data_, elements);
    }

    void grow(size_t least)
    {
        reserve(std::max({least, 2 * capacity_, size_t{4}}));
    }

    template <class Range> void append(const Range &elements)
    {
        reserve(elements.size());
        for (const T &element : elements)
            emplace_back(element);
    }

    void truncate(size_t count) noexcept
    {
        detail::forget(data_ + count, size_ - count);
        size_ = count;
    }

    T *data_ = nullptr;
    size_t size_ = 0;
    size_t capacity_ = 0;
};

} // namespace wisp

#endif
