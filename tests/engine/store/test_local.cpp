#include <sys/resource.h>
#include <sys/stat.h>

#include <array>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <csignal>
#include <future>
#include <thread>

#include "store/on_disk.hpp"
#include "support/faulty_store.hpp"

namespace h5zarr::testing {
namespace {

TEST_CASE_METHOD(OnDisk, "changes leave nothing but keys on the disk") {
    LocalStore other(root, {.sync = GENERATE(Sync::off, Sync::replace, Sync::on), .unnamed = GENERATE(false, true)});
    CHECK(files().empty());
    put_text(other, "g/a/k", "1");
    put_text(other, "g/a/k", "2");
    append_text(other, "g/a/k", "3");
    CHECK(!other.put_new("g/a/k", bytes_of("4")));
    put_text(other, "gone", "5");
    other.erase(Names{"gone"});
    other.rename("g/a", "a");
    other.erase_folder("g");
    CHECK(files() == Names{"s.zarr", "s.zarr/a", "s.zarr/a/k"});
    other.erase_folder("");
    CHECK(files().empty());
}

TEST_CASE_METHOD(OnDisk, "the root's parent is never made") {
    LocalStore orphan(folder / "absent/s.zarr", {});
    CHECK(fault_of([&] { put_text(orphan, "a/k", "x"); }) == Fault::not_found);
    CHECK(files().empty());
}

TEST_CASE_METHOD(OnDisk, "a relative path is fixed when the store opens") {
    const fs::path before = fs::current_path();
    fs::current_path(folder.path());
    LocalStore relative("./s.zarr/", {});
    fs::current_path(before);
    put_text(relative, "k", "x");
    CHECK(get_text(store, "k") == "x");
}

TEST_CASE_METHOD(OnDisk, "what is no regular file is an error, not a wait or an absent key") {
    put_text(store, "folder/k", "x");
    REQUIRE(::mkfifo((root / "fifo").c_str(), 0600) == 0);
    fs::create_symlink("nowhere", root / "dangling");
    fs::create_symlink("loop", root / "loop");
    for (const char* key : {"folder", "fifo", "dangling", "loop"}) {
        CAPTURE(key);
        CHECK_THROWS(store.get({key}));
        CHECK_THROWS(put_text(store, key, "x"));
        CHECK_THROWS(append_text(store, key, "x"));
    }
    store.erase(Names{"fifo", "dangling", "loop"});
    CHECK(names_of(store.list("")) == Names{"folder/"});
    CHECK(!store.get({"folder/k/zarr.json"}));
    CHECK_THROWS(put_text(store, "folder/k/zarr.json", "x"));
}

TEST_CASE_METHOD(OnDisk, "links are read through, but nothing is deleted through one") {
    LocalStore outside(folder / "outside", {});
    put_text(outside, "sub/k", "kept");
    put_text(store, "g/zarr.json", "{}");
    for (const char* link : {"g/link", "link", "other"}) fs::create_directory_symlink(outside.name(), root / link);
    CHECK(get_text(store, "link/sub/k") == "kept");
    CHECK(names_of(store.list("g")) == Names{"link/", "zarr.json"});
    CHECK(fault_of([&] { store.erase_folder("link/sub"); }) == Fault::denied);
    CHECK(fault_of([&] { store.erase(Names{"link/sub/k"}); }) == Fault::denied);
    CHECK(fault_of([&] { store.rename("link/sub", "mine"); }) == Fault::denied);
    fs::create_directory_symlink("..", root / "g/up");
    CHECK(fault_of([&] { store.list_deep(""); }) == Fault::damaged);
    for (const char* doomed : {"g", "link", ""}) store.erase_folder(doomed);
    CHECK(files() == Names{"outside", "outside/sub", "outside/sub/k"});
}

TEST_CASE_METHOD(OnDisk, "a root that is a link is emptied, and still leads to the same folder") {
    fs::create_directory(folder / "real");
    fs::create_directory_symlink("real", root);
    put_text(store, "a/zarr.json", "{}");
    store.erase_folder("");
    put_text(store, "k", "x");
    CHECK(files() == Names{"real", "real/k", "s.zarr"});
}

TEST_CASE_METHOD(OnDisk, "quick rewrites of one size get new versions") {
    Names versions;
    for (int i = 0; i < 50; ++i) {
        put_text(store, "k", "x");
        versions.push_back(store.get({"k"})->version);
    }
    std::ranges::sort(versions);
    CHECK(std::ranges::adjacent_find(versions) == versions.end());
}

TEST_CASE_METHOD(OnDisk, "a write that runs out of room leaves the old value", "[fork]") {
    LocalStore other(root, {.unnamed = GENERATE(false, true)});
    put_text(other, "k", "old");
    CHECK(succeeds(in_child([&] {
        std::signal(SIGXFSZ, SIG_IGN);
        const rlimit limit{1000, 1000};
        return ::setrlimit(RLIMIT_FSIZE, &limit) == 0 && fault_of([&] { put_text(other, "k", pattern(5000)); }) &&
               fault_of([&] { put_text(other, "new/k", pattern(5000)); });
    })));
    CHECK(get_text(store, "k") == "old");
    CHECK(files() == Names{"s.zarr", "s.zarr/k"});
}

TEST_CASE_METHOD(OnDisk, "a denied write says so, and leaves the old value", "[fork]") {
    put_text(store, "k", "old");
    fs::permissions(folder.path(), fs::perms(0755));
    fs::permissions(root, fs::perms(0555));
    CHECK(succeeds(in_child([&] {
        return drop_root() && fault_of([&] { put_text(store, "k", "new"); }) == Fault::denied &&
               fault_of([&] { store.erase_folder(""); }) == Fault::denied;
    })));
    fs::permissions(root, fs::perms(0755));
    CHECK(get_text(store, "k") == "old");
}

TEST_CASE_METHOD(OnDisk, "a held key stops neither readers nor writers of other keys", "[threads]") {
    put_text(store, "a", "1");
    put_text(store, "b", "2");
    store.update("a", [&](const auto&) {
        std::jthread([&] { append_text(store, "b", get_text(store, "a")); }).join();
        return std::nullopt;
    });
    CHECK(get_text(store, "b") == "21");
}

TEST_CASE_METHOD(OnDisk, "a killed writer's lock ends, even if its forked child lives on", "[fork]") {
    put_text(store, "k", "old");
    std::array<int, 2> lifeline{};
    REQUIRE(::pipe(lifeline.data()) == 0);
    CHECK(!succeeds(in_child([&] {
        store.update("k", [&](const auto&) {
            in_child([&] {
                char byte = 0;
                return ::close(lifeline[1]) == 0 && ::read(lifeline[0], &byte, 1) == 0;
            });
            std::raise(SIGKILL);
            return std::nullopt;
        });
        return true;
    })));
    auto writer = std::async(std::launch::async, [&] { append_text(store, "k", "+"); });
    CHECK(writer.wait_for(std::chrono::seconds(20)) == std::future_status::ready);
    for (const int end : lifeline) ::close(end);
    writer.get();
    CHECK(get_text(store, "k") == "old+");
}

TEST_CASE_METHOD(OnDisk, "a kill leaves whole values and whole nodes, and the next writer tidies up", "[fork]") {
    constexpr std::size_t size = 100000;
    put_text(store, "k", std::string(size, 'a'));
    for (int round = 0; round < 30; ++round) {
        const pid_t child = in_child([&] {
            for (unsigned i = 0;; ++i) {
                put_text(store, "k", std::string(size, static_cast<char>('a' + i % 26)));
                for (const char* key : {"draft/c/0", "draft/c/1", "draft/zarr.json"}) put_text(store, key, "x");
                store.rename("draft", "node");
                store.erase_folder("node");
            }
            return false;
        });
        std::this_thread::sleep_for(std::chrono::microseconds(1000 + 137 * round));
        ::kill(child, SIGKILL);
        CHECK(!succeeds(child));
        const std::string text = get_text(store, "k");
        CHECK((text == std::string(size, text.at(0))));
        CHECK(store.list_deep("node").size() % 3 == 0);
        for (const Entry& entry : store.list("")) CHECK(!entry.name.starts_with('.'));

        LocalStore next(root, {});
        put_text(next, "k", text);
        for (const char* node : {"draft", "node"}) next.erase_folder(node);
        CHECK(files() == Names{"s.zarr", "s.zarr/k"});
    }
}

TEST_CASE_METHOD(OnDisk, "calls are counted, and fail where a test asks") {
    FaultyStore faulty(std::make_shared<LocalStore>(root, local::StagingRules{}));
    put_text(faulty, "k", "123");
    append_text(faulty, "k", "4");
    CHECK(get_text(faulty, "k", {0, 2}) == "12");
    for (const StoreCall call : {StoreCall::put, StoreCall::update, StoreCall::get}) CHECK(faulty.count(call) == 1);
    CHECK(faulty.bytes_read() == 5);
    CHECK(faulty.bytes_written() == 7);
    faulty.reset();
    CHECK(faulty.count(StoreCall::get) == 0);

    faulty.fail_at(0);
    CHECK_THROWS(put_text(faulty, "k", "lost"));
    CHECK(get_text(faulty, "k") == "1234");
    faulty.stop_at(1);
    CHECK_NOTHROW(faulty.list(""));
    CHECK_THROWS(faulty.list(""));
    CHECK_THROWS(faulty.sync());
}

}  // namespace
}  // namespace h5zarr::testing
