// What every writable store must do. It runs on the local kinds, or, where H5ZARR_TEST_STORE holds a URL, on new
// stores below that. Cases tagged [atomic] are not for servers that ignore conditions.
#include <atomic>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/generators/catch_generators_range.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <future>
#include <latch>
#include <set>
#include <thread>

#include "store/counting/counting_store.hpp"
#include "store/helpers.hpp"
#include "store/local/local_store.hpp"
#include "store/open.hpp"
#include "support/temporary_folder.hpp"

namespace h5zarr::testing {
namespace {

/// A new, empty store of each kind in turn.
class EachStore {
protected:
    Store& fresh() {
        const char* url = std::getenv("H5ZARR_TEST_STORE");
        const Names kinds = url != nullptr ? Names{url} : Names{"plain", "named temporaries", "counted"};
        const std::string kind = GENERATE_COPY(from_range(kinds));
        UNSCOPED_INFO("store: " << kind);
        const std::string unique = folder_.path().substr(folder_.path().rfind('/'));
        store_ = open_store(url != nullptr ? url + unique : folder_ / "s.zarr", {});
        if (kind == "counted") store_ = std::make_shared<CountingStore>(store_);
        if (kind == "named temporaries") {
            store_ = std::make_shared<LocalStore>(store_->name(), local::StagingRules{.unnamed = false});
        }
        return *store_;
    }

private:
    TemporaryFolder folder_;
    std::shared_ptr<Store> store_;
};

void put_tree(Store& store) {
    for (const char* key : {"zarr.json", "g/zarr.json", "g/a/zarr.json", "g/a/c/0/0", "g/a/c/0/1", "g2/zarr.json"}) {
        put_text(store, key, key);
    }
}

TEST_CASE_METHOD(EachStore, "a put is read back, and an absent key is no error", "[conformance]") {
    Store& store = fresh();
    CHECK(!store.get({"a/b"}));
    CHECK(!store.snapshot("a/b"));
    for (const std::string& text : {std::string("first"), std::string(), pattern(3 << 20), std::string("\0\r\n", 3)}) {
        put_text(store, "a/b", text);
        CHECK((get_text(store, "a/b") == text));
    }
    CHECK(!store.get({"a/c"}));
    store.sync();
}

TEST_CASE_METHOD(EachStore, "a value in pieces is stored as one", "[conformance]") {
    Store& store = fresh();
    // More pieces than one system call takes, of uneven sizes, and then zeros that may become a hole.
    const std::string text = pattern(3 << 20) + std::string(1 << 20, '\0');
    Rope pieces;
    for (std::size_t size = 0; size < 2000; ++size) pieces.append(bytes_of(text).subspan(pieces.size(), size));
    pieces.append(bytes_of(text).subspan(pieces.size()));
    store.put("put", pieces);
    CHECK(store.put_new("new", pieces));
    CHECK((get_text(store, "put") == text && get_text(store, "new") == text));
    store.update("put", [](const std::optional<Buffer>& current) {
        Rope turned(current->view().subspan(5));
        turned.append(current->view().first(5));
        return turned;
    });
    CHECK((get_text(store, "put") == text.substr(5) + text.substr(0, 5)));
}

TEST_CASE_METHOD(EachStore, "a range is cut at the value's end", "[conformance]") {
    Store& store = fresh();
    put_text(store, "k", "0123456789");
    put_text(store, "empty", "");
    const std::vector<std::pair<Range, std::string>> cases = {
        {{2, 3}, "234"}, {{7}, "789"},  {{8, 100}, "89"},       {{10, 5}, ""},      {{99, 5}, ""},
        {{3, 0}, ""},    {{0, 1}, "0"}, {{0, 4, true}, "6789"}, {{0, 0, true}, ""}, {{0, 99, true}, "0123456789"}};
    for (const auto& [range, expected] : cases) {
        CAPTURE(range.offset, range.length, range.from_end);
        const Value value = store.get({"k", range}).value();
        CHECK(text_of(value.bytes.view()) == expected);
        CHECK(value.total_size == 10);
        CHECK(get_text(store, "empty", range).empty());
        CHECK(!store.get({"absent", range}));
    }
}

TEST_CASE_METHOD(EachStore, "an answer past the size limit is refused", "[conformance]") {
    Store& store = fresh();
    put_text(store, "a/big", pattern(1000));
    CHECK_THROWS_WITH(store.get({"a/big", {}, 999}), Catch::Matchers::ContainsSubstring("a/big"));
    CHECK(store.get({"a/big", {}, 1000}));
    CHECK(store.get({"a/big", {500, 10}, 10}));
    CHECK(!store.get({"a/absent", {}, 1}));
}

TEST_CASE_METHOD(EachStore, "a snapshot keeps its value, and each value has its own version", "[conformance]") {
    Store& store = fresh();
    const std::string text = pattern(40000);
    put_text(store, "k", text);
    const auto snapshot = store.snapshot("k");
    CHECK(snapshot->version() == store.get({"k", {1, 1}})->version);
    put_text(store, "k", "other");
    CHECK(snapshot->version() != store.get({"k"})->version);

    std::string read(3000, ' ');
    std::string expected;
    std::vector<Scatter> parts;
    for (std::size_t i = 0; i < 1500; ++i) {
        parts.push_back({i * 5 + (i > 1400 ? 20000 : 0), std::as_writable_bytes(std::span(read)).subspan(i * 2, 2)});
        expected += text.substr(parts.back().offset, 2);
    }
    snapshot->read(parts);
    CHECK((read == expected));
    parts = {{39999, parts[0].into}};
    CHECK(fault_of([&] { snapshot->read(parts); }) == Fault::damaged);
}

TEST_CASE_METHOD(EachStore, "put_new and update respect what is there", "[conformance]") {
    Store& store = fresh();
    CHECK(store.put_new("a/k", bytes_of("1")));
    CHECK(!store.put_new("a/k", bytes_of("2")));
    append_text(store, "a/k", "3");
    append_text(store, "b/k", "4");
    for (const char* key : {"a/k", "c/k"}) {
        store.update(key, [](const auto&) { return std::nullopt; });
        CHECK(fault_of([&] { store.update(key, [](const auto&) -> Buffer { fail(Fault::exists, "no"); }); }) ==
              Fault::exists);
    }
    CHECK(get_text(store, "a/k") == "13");
    CHECK(get_text(store, "b/k") == "4");
    CHECK(names_of(store.list("")) == Names{"a/", "b/"});
}

TEST_CASE_METHOD(EachStore, "puts and listings give the version that a get does", "[conformance]") {
    Store& store = fresh();
    const bool must_tell = !store.name().starts_with("http");  // a web server may send no ETag
    std::set<Version> seen;
    const auto check = [&](const Version& stored) {
        const Version current = store.version("a/k").value();
        CHECK(current == store.get({"a/k"})->version);
        for (const Version& given : {stored, store.list_deep("").at(0).version}) {
            if (must_tell || !given.empty()) CHECK(given == current);
        }
        const Version shallow = store.list("a").at(0).version;
        CHECK((shallow.empty() || shallow == current));
        if (must_tell) CHECK((!current.empty() && seen.insert(current).second));
    };
    CHECK(!store.version("a/k"));
    check(store.put_new("a/k", bytes_of("1")).value());
    check(store.put("a/k", bytes_of("2")));
    check(store.update("a/k", [](const auto&) { return Buffer::copy_of(bytes_of("3")); }).value());
    CHECK(!store.update("a/k", [](const auto&) { return std::nullopt; }));
    const auto answer = std::make_shared<std::promise<Version>>();
    std::future<Version> stored = answer->get_future();
    store.put_async("a/k", Buffer::copy_of(bytes_of("4")),
                    [answer](const Version& version, const auto&) { answer->set_value(version); });
    check(stored.get());
    // A later open replaces what it finds by another path, which syncs.
    if (!store.is_remote()) check(open_store(store.name(), {})->put("a/k", bytes_of("5")));
}

TEST_CASE_METHOD(EachStore, "folders are listed", "[conformance]") {
    Store& store = fresh();
    CHECK(store.list("").empty());
    put_tree(store);
    CHECK(names_of(store.list("")) == Names{"g/", "g2/", "zarr.json"});
    CHECK(names_of(store.list("g/a")) == Names{"c/", "zarr.json"});
    CHECK(names_of(store.list_deep("g")) == Names{"a/c/0/0", "a/c/0/1", "a/zarr.json", "zarr.json"});
    CHECK(store.list_deep("g2").at(0).size == 12);
    CHECK(store.list("absent").empty());
    CHECK(store.list_deep("absent/too").empty());
}

TEST_CASE_METHOD(EachStore, "keys and folders are erased", "[conformance]") {
    Store& store = fresh();
    store.erase_folder("absent");
    put_tree(store);
    store.erase(Names{"g/a/c/0/0", "absent", "g/a/c/9/9"});
    CHECK(names_of(store.list_deep("g/a")) == Names{"c/0/1", "zarr.json"});
    store.erase_folder("g");
    CHECK(names_of(store.list("")) == Names{"g2/", "zarr.json"});
    store.erase_folder("");
    CHECK(store.list("").empty());
    CHECK(store.put_new("zarr.json", bytes_of("again")));
}

TEST_CASE_METHOD(EachStore, "a folder is moved, but never onto keys or into itself", "[conformance]") {
    Store& store = fresh();
    put_tree(store);
    CHECK(fault_of([&] { store.rename("g", "g2"); }) == Fault::exists);
    CHECK(fault_of([&] { store.rename("absent", "h"); }) == Fault::not_found);
    CHECK(fault_of([&] { store.rename("g", "g/a/x"); }) == Fault::unsupported);
    store.rename("g", "g2/new/h");
    CHECK(names_of(store.list("")) == Names{"g2/", "zarr.json"});
    CHECK(names_of(store.list_deep("g2/new/h")) == Names{"a/c/0/0", "a/c/0/1", "a/zarr.json", "zarr.json"});
    CHECK(get_text(store, "g2/new/h/a/c/0/1") == "g/a/c/0/1");
}

TEST_CASE_METHOD(EachStore, "names stay text", "[conformance]") {
    Store& store = fresh();
    Names names = {"a b", "a+b", "a%2Fb", "100%", "q?x=1&y", "#1", "température 温度", "<&>\"'", "a;b,c:d@e", "~*(!)$"};
    std::ranges::sort(names);
    for (const std::string& name : names) put_text(store, concat(name, '/', name), name);
    for (const std::string& name : names) {
        store.rename(name, "all/" + name);
        CHECK(get_text(store, concat("all/", name, '/', name)) == name);
        CHECK(names_of(store.list("all/" + name)) == Names{name});
    }
    CHECK(store.list_deep("all").size() == names.size());
    store.erase_folder("all");
    CHECK(store.list("").empty());
}

TEST_CASE_METHOD(EachStore, "no key leaves the store", "[conformance]") {
    Store& store = fresh();
    for (const std::string& key : Names{"..", "../x", "a/../../x", "/x", "a//b", "a/", "./a", {"a\0b", 3}}) {
        CHECK_THROWS(store.get({key}));
        CHECK_THROWS(put_text(store, key, "x"));
        CHECK_THROWS(append_text(store, key, "x"));
        CHECK_THROWS(store.erase(Names{key}));
        CHECK_THROWS(store.erase_folder(key));
        CHECK_THROWS(store.rename("a", key));
        CHECK_THROWS(store.list(key));
        int errors = 0;
        store.get_async({key}, [&](auto, const auto& error) { errors += error ? 1 : 0; });
        store.put_async(key, {}, [&](const Version&, const auto& error) { errors += error ? 1 : 0; });
        CHECK(errors == 2);
    }
}

TEST_CASE_METHOD(EachStore, "over a thousand keys go side by side", "[conformance][threads]") {
    Store& store = fresh();
    constexpr int count = 1050;
    const auto key_of = [](int i) { return concat("a/c/", i); };
    std::atomic<int> right = 0;
    std::latch stored(count);
    for (int i = 0; i < count; ++i) {
        store.put_async(key_of(i), Buffer::copy_of(bytes_of(key_of(i))), [&](const Version&, const auto& error) {
            right += error ? 0 : 1;
            stored.count_down();
        });
    }
    stored.wait();
    std::latch fetched(count);
    for (int i = 0; i < count; ++i) {
        store.get_async({key_of(i)}, [&, i](const std::optional<Value>& value, const auto&) {
            right += value && text_of(value->bytes.view()) == key_of(i) ? 1 : 0;
            fetched.count_down();
        });
    }
    fetched.wait();
    CHECK(right == 2 * count);
    CHECK(store.list("a/c").size() == count);
    CHECK(store.list_deep("").size() == count);
    store.erase_folder("a");
    CHECK(store.list_deep("").empty());
}

TEST_CASE_METHOD(EachStore, "racing threads lose no update, and one put_new wins", "[conformance][threads][atomic]") {
    Store& store = fresh();
    std::atomic<int> winners = 0;
    std::vector<std::jthread> writers;
    for (int i = 0; i < 4; ++i) {
        writers.emplace_back([&] {
            winners += store.put_new("new/key", bytes_of("x")) ? 1 : 0;
            for (int round = 0; round < 15; ++round) append_text(store, "shared/key", "x");
        });
    }
    writers.clear();
    CHECK(winners == 1);
    CHECK(get_text(store, "shared/key").size() == 60);
}

TEST_CASE_METHOD(EachStore, "a put is not lost inside an update", "[conformance][threads][atomic]") {
    Store& store = fresh();
    if (GENERATE(false, true)) put_text(store, "k", "old");
    std::jthread other;
    store.update("k", [&](const std::optional<Buffer>& old) {
        if (!other.joinable()) other = std::jthread([&] { put_text(store, "k", "put"); });
        std::this_thread::sleep_for(std::chrono::milliseconds(20));
        return Buffer::copy_of(bytes_of(concat(old ? text_of(old->view()) : "", '+')));
    });
    other.join();
    CHECK(get_text(store, "k").starts_with("put"));
}

TEST_CASE_METHOD(EachStore, "racing processes lose no update", "[conformance][fork][atomic]") {
    Store& store = fresh();
    put_text(store, "before", "the fork");
    std::vector<pid_t> children;
    for (int i = 0; i < 4; ++i) {
        children.push_back(in_child([&] {
            for (int round = 0; round < 15; ++round) append_text(store, "k", "x");
            return true;
        }));
    }
    for (const pid_t child : children) CHECK(succeeds(child));
    CHECK(get_text(store, "k").size() == 60);
}

TEST_CASE_METHOD(EachStore, "a child that is forked in the middle of reads goes on reading", "[conformance][fork]") {
    Store& store = fresh();
    const std::string text = pattern(200000);
    put_text(store, "k", text);
    constexpr int count = 20;
    std::latch fetched(count);
    for (int i = 0; i < count; ++i) store.get_async({"k"}, [&](auto, const auto&) { fetched.count_down(); });
    CHECK(succeeds(in_child([&] { return get_text(store, "k") == text; })));
    fetched.wait();
    CHECK((get_text(store, "k") == text));
}

}  // namespace
}  // namespace h5zarr::testing
