#include <sys/wait.h>
#include <unistd.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <condition_variable>
#include <future>

#include "array/pool.hpp"
#include "array/rig.hpp"

namespace h5zarr::testing {

TEST_CASE("parallel_for runs each task once, also when nested, and rethrows a failure", "[threads]") {
    configure_engine({.threads = 4});
    std::vector<int> runs(400);
    Pool& pool = Pool::instance();
    pool.parallel_for(20, [&](std::size_t i) { pool.parallel_for(20, [&](std::size_t k) { ++runs[i * 20 + k]; }); });
    CHECK(runs == std::vector<int>(400, 1));
    const auto failing = [](std::size_t i) {
        if (i == 13) fail(Fault::other, "unlucky");
    };
    CHECK_THROWS_AS(pool.parallel_for(100, failing), Error);
}

TEST_CASE("writers of different elements of the same keys lose nothing", "[threads]") {
    constexpr Index writers = 4;
    const Rig rig({.shape = {160},
                   .chunk = {16},
                   .shard = GENERATE(Shape{}, Shape{64}),
                   .remote = GENERATE(false, true),
                   .cache = GENERATE(0U, 2000U)});
    std::vector<std::future<bool>> results;
    for (Index writer = 0; writer < writers; ++writer) {
        results.push_back(std::async(std::launch::async, [&rig, writer] {
            Array array = rig.open();
            bool saw_own = true;
            for (Index at = writer; at < 160; at += writers) {
                write(array, box({at}, {1}), counting(1, 100 + at));
                saw_own = saw_own && read(array, box({writer}, {1})) == counting(1, 100 + writer);
            }
            array.flush();
            return saw_own;
        }));
    }
    for (std::future<bool>& result : results) CHECK(result.get());
    CHECK(stored_values(rig) == counting(160));
}

TEST_CASE("growth merges with another writer's, whose rows in an edge chunk stay") {
    const Rig rig({.shape = {2, 1}, .chunk = {4, 4}});
    Array first = rig.open();
    Array second = rig.open_apart();
    second.resize({3, 1});
    write(second, box({2, 0}, {1, 1}), {5});
    second.flush();
    first.resize({2, 2});
    write(first, all_of(first), {1, 2, 3, 4});
    first.flush();
    CHECK(stored_values(rig) == Values{1, 2, 3, 4, 5, fill_value});
}

TEST_CASE("remote merges wait side by side, however few the cores", "[threads]") {
    const Rig rig({.shape = {32}, .chunk = {4}, .remote = true, .threads = 1});
    std::mutex mutex;
    std::condition_variable arrived;
    int waiting = 0;
    rig.store->hook = [&](StoreCall call, const std::string&) {
        if (call != StoreCall::update) return;
        std::unique_lock lock(mutex);
        ++waiting;
        arrived.notify_all();
        if (!arrived.wait_for(lock, std::chrono::seconds(20), [&] { return waiting == 8; }))
            fail(Fault::other, "alone");
    };
    Array array = rig.open();
    const std::vector<Span> slab{{0, 4, 8, 1}};
    write(array, slab, counting(8));
    CHECK_NOTHROW(array.flush());
}

TEST_CASE("a forked child sees the writes that were stored before the fork, and has workers of its own", "[fork]") {
    const Rig rig({.shape = {64}, .chunk = {4}, .remote = GENERATE(false, true)});
    Values expected = populate(rig);
    Array array = rig.open();
    read_all(array);
    array.resize({65});
    write(array, box({0}, {1}), {expected[0] = 1});
    store_waiting_chunks();
    const pid_t child = ::fork();
    if (child == 0) {
        ::alarm(60);
        array.flush();
        const bool sees_them = stored_values(rig) == expected && read(array, box({0}, {64})) == expected;
        write(array, box({1}, {63}), counting(63, 2));
        array.flush();
        ::_exit(sees_them ? 0 : 1);
    }
    int status = -1;
    REQUIRE(::waitpid(child, &status, 0) == child);
    CHECK(status == 0);
    array.flush();
    expected = counting(64, 1);
    expected.push_back(fill_value);
    CHECK(stored_values(rig) == expected);
}

TEST_CASE("a forked child refuses an array whose writes its parent could not store", "[fork]") {
    const Rig rig({.shape = {4}, .chunk = {4}});
    Array array = rig.open();
    write(array, box({0}, {1}), {1});
    rig.store->stop_at(0);
    store_waiting_chunks();
    rig.store->heal();
    const pid_t child = ::fork();
    if (child == 0) ::_exit(attempt([&] { read_all(array); }) ? 1 : 0);
    int status = -1;
    REQUIRE(::waitpid(child, &status, 0) == child);
    CHECK(status == 0);
}

}  // namespace h5zarr::testing
