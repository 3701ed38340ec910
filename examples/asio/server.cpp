// wisp-asio PORT IDLE_MS: sends each client's lines to every client, on four threads, and drops a
// client that stays silent. The line "?" asks how many clients there are.
//
// A pending read or write uses its session's buffers, so it holds a root. Nothing else does: timers
// and posted handlers hold weak pointers, and so does the event. Nobody unsubscribes.
#ifdef __SANITIZE_THREAD__
#define ASIO_DISABLE_FENCED_BLOCK // TSan knows no fences, and Asio's locks already order handlers
#endif

#include <wisp.hpp>

#include <asio/io_context.hpp>
#include <asio/ip/tcp.hpp>
#include <asio/post.hpp>
#include <asio/read_until.hpp>
#include <asio/signal_set.hpp>
#include <asio/steady_timer.hpp>
#include <asio/strand.hpp>
#include <asio/write.hpp>

#include <charconv>
#include <cstdio>
#include <optional>
#include <thread>
#include <vector>

namespace
{

using asio::ip::tcp;
using Strand = asio::strand<asio::io_context::executor_type>;
using Socket = tcp::socket::rebind_executor<Strand>::other;
using Timer = asio::steady_timer::rebind_executor<Strand>::other;
using Milliseconds = std::chrono::milliseconds;

constexpr size_t MAX_LINE_BYTES = 4096;
constexpr size_t MAX_UNSENT_BYTES = 1 << 20;

// A handler that calls `method` in a scope. `target` is a root or a weak pointer.
template <class Pointer, class Method> auto handler(Pointer target, Method method)
{
    return [heap = wisp_thread_heap(wisp::current()), target = std::move(target),
            method = std::move(method)](auto &&...results) {
        wisp::scope in_scope(heap);
        if (wisp::local<typename Pointer::element_type> self = target.get())
            std::invoke(method, *self, results...);
    };
}

struct Room {
    using wisp_guarded = Room;
    wisp::event<const std::string &> said;
};

// All but hear() runs on the session's strand.
class Session
{
  public:
    using wisp_guarded = Session;

    Session(Socket socket, Room *room, Milliseconds patience)
        : strand_(socket.get_executor()), socket_(std::move(socket)), timer_(strand_), room_(room),
          patience_(patience)
    {
        asio::post(strand_, handler(wisp::root<Session>(this), &Session::start));
    }

  private:
    void start()
    {
        room_->said.bind<&Session::hear>(this);
        send("* joined\n");
        read();
    }

    void read()
    {
        timer_.expires_after(patience_);
        timer_.async_wait(handler(wisp::weak<Session>(this), &Session::on_timer));
        asio::async_read_until(socket_, asio::dynamic_buffer(input_, MAX_LINE_BYTES), '\n',
                               handler(wisp::root<Session>(this), &Session::on_line));
    }

    void on_timer(std::error_code)
    {
        if (timer_.expiry() <= Timer::clock_type::now())
            close();
    }

    void on_line(std::error_code error, size_t length)
    {
        if (error || !socket_.is_open())
            return close();
        std::string line = input_.substr(0, length);
        input_.erase(0, length);
        if (line == "?\n")
            send("* " + std::to_string(room_->said.count()) + "\n");
        else
            room_->said.emit(line);
        read();
    }

    void hear(const std::string &line)
    {
        asio::post(strand_,
                   handler(wisp::weak<Session>(this), [line](Session &self) { self.send(line); }));
    }

    void send(const std::string &text)
    {
        unsent_ += text;
        if (unsent_.size() > MAX_UNSENT_BYTES)
            close();
        else if (sending_.empty())
            on_sent({}, 0);
    }

    void on_sent(std::error_code error, size_t)
    {
        sending_ = std::exchange(unsent_, {});
        if (error)
            close();
        else if (!sending_.empty())
            asio::async_write(socket_, asio::buffer(sending_),
                              handler(wisp::root<Session>(this), &Session::on_sent));
    }

    // The destructor waits for a collection, which is too late for a descriptor.
    void close()
    {
        wisp::kill(this);
        std::error_code ignored;
        socket_.close(ignored);
        timer_.cancel();
    }

    const Strand strand_;
    Socket socket_;
    Timer timer_;
    wisp::member<Room> room_;
    Milliseconds patience_;
    std::string input_, sending_, unsent_;
};

class Server
{
  public:
    Server(asio::io_context &io, uint16_t port, Milliseconds patience)
        : io_(io), acceptor_(io, {asio::ip::address_v4::loopback(), port}), patience_(patience)
    {
        std::printf("listening on 127.0.0.1 port %u\n", acceptor_.local_endpoint().port());
        std::fflush(stdout);
        accept();
    }

  private:
    void accept()
    {
        acceptor_.async_accept(asio::make_strand(io_),
                               handler(wisp::root<Server>(this), &Server::on_client));
    }

    void on_client(std::error_code error, Socket &socket)
    {
        if (!error)
            wisp::make<Session>(std::move(socket), room_, patience_);
        accept();
    }

    asio::io_context &io_;
    tcp::acceptor acceptor_;
    Milliseconds patience_;
    wisp::member<Room> room_ = wisp::make<Room>();
};

// The objects' destructors need the context's services, and the context's handlers hold roots. So
// the handlers go first, then the heap, and then the services.
struct Context : asio::io_context {
    using asio::io_context::shutdown;
};

void serve(uint16_t port, Milliseconds patience)
{
    Context io;
    wisp::heap heap;
    asio::signal_set signals(io, SIGINT, SIGTERM);
    signals.async_wait([&](std::error_code, int) { io.stop(); });
    {
        wisp::scope in_scope(heap);
        wisp::make<Server>(io, port, patience);
    }
    std::vector<std::thread> threads(4);
    for (std::thread &thread : threads)
        thread = std::thread([&] { io.run(); });
    for (std::thread &thread : threads)
        thread.join();
    io.shutdown();
}

std::optional<uint16_t> number(std::string_view text)
{
    uint16_t value = 0;
    auto [end, error] = std::from_chars(text.begin(), text.end(), value);
    return error == std::errc() && end == text.end() ? std::optional(value) : std::nullopt;
}

} // namespace

int main(int argc, char **argv)
{
    std::optional<uint16_t> port, idle_ms;
    if (argc != 3 || !(port = number(argv[1])) || !(idle_ms = number(argv[2]))) {
        std::fputs("usage: wisp-asio PORT IDLE_MS, both from 0 to 65535\n", stderr);
        return 2;
    }
    try {
        serve(*port, Milliseconds(*idle_ms));
    } catch (const std::exception &error) {
        std::fprintf(stderr, "wisp-asio: %s\n", error.what());
        return 1;
    }
}
