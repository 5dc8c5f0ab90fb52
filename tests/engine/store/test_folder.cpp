// A local store is its folder, and its folders are moved and deleted whole or not at all.
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <thread>

#include "store/on_disk.hpp"

namespace h5zarr::testing {
namespace {

void open_to_all(const fs::path& top) {
    fs::permissions(top, fs::perms::all);
    for (const auto& item : fs::recursive_directory_iterator(top)) fs::permissions(item, fs::perms::all);
}

TEST_CASE_METHOD(OnDisk, "a store follows its folder through a rename") {
    put_text(store, "a/k", "1");
    fs::rename(root, folder / "new.zarr");
    LocalStore successor(root, {});
    put_text(successor, "a/k", "other");
    append_text(store, "a/k", "2");
    store.rename("a", "b");
    CHECK(get_text(store, "b/k") == "12");
    CHECK(store.name() == root);
    CHECK(files() == Names{"new.zarr", "new.zarr/b", "new.zarr/b/k", "s.zarr", "s.zarr/a", "s.zarr/a/k"});
}

TEST_CASE_METHOD(OnDisk, "a deleted store fails every call, and is not made again") {
    LocalStore other(root, {.unnamed = GENERATE(false, true)});
    put_text(other, "a/k", "1");
    fs::remove_all(root);
    for (const char* key : {"k", "a/k"}) {
        CHECK_THROWS(other.get({key}));
        CHECK_THROWS(other.version(key));
        CHECK_THROWS(put_text(other, key, "x"));
        CHECK_THROWS(append_text(other, key, "x"));
        CHECK_THROWS(other.erase(Names{key}));
        CHECK_THROWS(other.take_lease(key));
    }
    for (const char* name : {"", "a"}) {
        CHECK_THROWS(other.list(name));
        CHECK_THROWS(other.list_deep(name));
        CHECK_THROWS(other.erase_folder(name));
    }
    CHECK(files().empty());
}

TEST_CASE_METHOD(OnDisk, "writes through a held folder follow it, and never reach its successor") {
    CHECK(fault_of([&] { store.hold_folder("a"); }) == Fault::not_found);
    put_text(store, "a/zarr.json", "first");
    CHECK(fault_of([&] { store.hold_folder("b"); }) == Fault::not_found);
    const auto held = store.hold_folder("a");
    CHECK(held->version("a/zarr.json") == store.get({"a/zarr.json"})->version);
    store.rename("a", "b");
    put_text(store, "a/zarr.json", "second");
    put_text(*held, "a/c/0", "x");
    put_text(*held, "a2/k", "outside");
    CHECK(get_text(*held, "a/zarr.json") == "first");
    CHECK(names_of(held->list("a")) == Names{"c/", "zarr.json"});
    CHECK(names_of(store.list_deep("")) == Names{"a/zarr.json", "a2/k", "b/c/0", "b/zarr.json"});
    store.erase_folder("b");
    CHECK(!held->version("a/zarr.json"));
    for (const char* key : {"a/0", "a/c/1"}) CHECK(fault_of([&] { put_text(*held, key, "x"); }) == Fault::not_found);
    CHECK(names_of(store.list_deep("")) == Names{"a/zarr.json", "a2/k"});
}

TEST_CASE_METHOD(OnDisk, "keys behind a broken link are an error, at any level") {
    put_text(store, "a/c/0/0", "x");
    const char* broken = GENERATE("a", "a/c", "a/c/0");
    fs::remove_all(root / broken);
    fs::create_directory_symlink("away", root / broken);
    CHECK(fault_of([&] { store.get({"a/c/0/0"}); }) == Fault::damaged);
    CHECK(fault_of([&] { store.version("a/c/0/0"); }) == Fault::damaged);
    CHECK(fault_of([&] { put_text(store, "a/c/0/0", "y"); }) == Fault::damaged);
    CHECK(fault_of([&] { append_text(store, "a/c/0/0", "y"); }) == Fault::damaged);
    CHECK(fault_of([&] { store.list_deep("a"); }) == Fault::damaged);
    CHECK(!store.get({"b/c/0/0"}));
}

TEST_CASE_METHOD(OnDisk, "a refused delete or move destroys nothing", "[fork]") {
    for (const char* key : {"g/zarr.json", "g/a/zarr.json", "g/a/c/0"}) put_text(store, key, "x");
    open_to_all(folder.path());
    const Names before = files();
    fs::permissions(root / GENERATE("g", "g/a", "g/a/zarr.json"), fs::perms(0555));
    CHECK(succeeds(in_child([&] {
        return drop_root() && fault_of([&] { store.erase_folder("g/a"); }) == Fault::denied &&
               fault_of([&] { store.rename("g/a", "b"); }) == Fault::denied;
    })));
    open_to_all(root);
    fs::permissions(folder.path(), fs::perms(0555));
    CHECK(
        succeeds(in_child([&] { return drop_root() && fault_of([&] { store.erase_folder(""); }) == Fault::denied; })));
    open_to_all(folder.path());
    CHECK(files() == before);
}

TEST_CASE_METHOD(OnDisk, "a folder that is out of sight is deleted, and the rest is swept later", "[fork]") {
    for (const char* key : {"zarr.json", "a/zarr.json", "a/c/0"}) put_text(store, key, "x");
    open_to_all(folder.path());
    fs::permissions(root / "a/c", fs::perms(0555));
    CHECK(succeeds(in_child([&] { return drop_root() && !fault_of([&] { store.erase_folder("a"); }); })));
    CHECK(names_of(store.list_deep("")) == Names{"zarr.json"});
    open_to_all(folder.path());
    LocalStore next(root, {});
    put_text(next, "zarr.json", "y");
    CHECK(files() == Names{"s.zarr", "s.zarr/zarr.json"});
}

TEST_CASE_METHOD(OnDisk, "a move and a create of one name have one winner", "[threads]") {
    for (int round = 0; round < 100; ++round) {
        put_text(store, "from/zarr.json", "moved");
        fs::create_directories(root / "to/c/0");
        bool created = false;
        std::jthread creator(
            [&] { fault_of([&] { created = store.put_new("to/zarr.json", bytes_of("made")).has_value(); }); });
        const bool moved = !fault_of([&] { store.rename("from", "to"); });
        creator.join();
        REQUIRE(moved != created);
        REQUIRE(get_text(store, "to/zarr.json") == (moved ? "moved" : "made"));
        store.erase_folder("to");
    }
}

}  // namespace
}  // namespace h5zarr::testing
