#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

#include "format/scene.hpp"
#include "support/failure.hpp"

namespace h5zarr::testing {

TEST_CASE("a consolidated remote store opens and lists in two requests") {
    const Scene scene(GENERATE(2, 3), true);
    const auto remote = std::make_shared<CountingStore>(std::make_shared<UnlistedStore>(scene.store));
    const auto reader = Hierarchy::open(remote, {}, false);
    CHECK(outline(*reader) == outline(*scene.writer()));
    CHECK_FALSE(reader->read("absent"));
    CHECK(remote->count(StoreCall::get) == 2);
    CHECK(remote->count(StoreCall::list) == 0);
}

TEST_CASE("on local disk a node's own document is the truth, and the rest of the store is not read") {
    const Scene scene(GENERATE(2, 3), true);
    const auto writer = scene.writer();
    writer->edit("g", [](Document& document) { document.attributes["large"] = std::string(300000, 'x'); });
    writer->edit("", [](Document& document) { document.attributes["inner"]["consolidated"] = 1; });
    writer->flush();
    writer->edit("top", [](Document& document) { document.attributes["unflushed"] = 1; });

    const auto counted = std::make_shared<CountingStore>(scene.store);
    const auto reader = Hierarchy::open(counted, {}, false);
    CHECK(reader->root().attributes.contains("inner"));
    CHECK(reader->read("top").value().attributes.contains("unflushed"));
    CHECK(counted->bytes_read() < 100000);
    CHECK(scene.remote_reader()->read("g").value().attributes.contains("large"));
}

TEST_CASE("consolidated metadata follows every change, in a group as at the root") {
    const Scene scene(GENERATE(2, 3), true);
    const auto inner = open_store(scene.folder / "s.zarr/g", {});
    Hierarchy::open(inner, {.consolidate = true}, true)->flush();
    const auto writer = scene.writer();
    const auto check = [&] {
        writer->flush();
        for (const std::string path : {"", "g"}) {
            const auto store = open_store(join_key(scene.folder / "s.zarr", path), {});
            CHECK(outline(*Hierarchy::open(std::make_shared<UnlistedStore>(store), {}, false)) ==
                  outline(*Hierarchy::open(store, {}, false)));
        }
    };
    writer->add("g/sub", scene.group());
    writer->add("g/sub/b", scene.array(7));
    check();
    for (const char* path : {"", "g", "g/sub/b"}) {
        writer->edit(path, [](Document& document) { document.attributes["k"] = 1; });
        check();
    }
    writer->move("g/sub", "g-out");
    check();
    writer->move("top", "g/sub");
    check();
    writer->erase("g/a");
    check();
}

TEST_CASE("a store that is not consolidated stays so, and then cannot be listed without the host's help") {
    const Scene scene(GENERATE(2, 3));
    const auto reader = Hierarchy::open(std::make_shared<UnlistedStore>(scene.store), {}, false);
    CHECK(reader->read("g/a"));
    CHECK(fault_of([&] { return reader->members(""); }) == Fault::cannot_list);
}

TEST_CASE("a writer on a host that cannot list consolidates, and lists by that") {
    const Scene scene(GENERATE(2, 3));
    const auto host = std::make_shared<UnlistedStore>(open_store(scene.folder / "new.zarr", {}));
    const auto maker = Hierarchy::create(host, {.consolidate = true}, scene.group(), false);
    maker->add("a", scene.array(2));
    maker->flush();
    const auto writer = Hierarchy::open(host, {}, true);
    writer->add("b", scene.group());
    CHECK(writer->members("") == std::vector<std::string>{"a", "b"});
}

TEST_CASE("no kill lets a reader of consolidated metadata see chunks under the wrong metadata") {
    const int format = GENERATE(2, 3);
    for (std::uint64_t call = 0;; ++call) {
        CAPTURE(format, call);
        const Scene scene(format, true);
        const auto store = std::make_shared<FaultyStore>(scene.store);
        const auto writer = Hierarchy::open(store, {}, true);
        store->stop_at(call);
        const std::optional<Error> killed = error_of([&] {
            writer->erase("top");
            writer->add("top", scene.array(3));
            store->put(scene.chunk("top"), bytes_of("new"));
            writer->move("g", "h");
            writer->flush();
        });
        const auto reader = scene.remote_reader();
        if (const std::optional<Document> top = reader->read("top")) {
            CHECK(parse_shape(*top) == Shape{scene.get(scene.chunk("top")).size()});
        }
        CHECK(scene.get(scene.chunk(reader->read("g/a") ? "g/a" : "h/a")) == "old!");
        CHECK((reader->read("g/a") || reader->read("h/a")));

        const auto next = scene.writer();
        const std::string truth = outline(*next);
        next->flush();
        CHECK(outline(*Hierarchy::open(std::make_shared<UnlistedStore>(scene.store), {}, false)) == truth);
        if (!killed) break;
    }
}

TEST_CASE("a shrink, and an array that replaces a stale entry, do not wait for the flush") {
    const Scene scene(GENERATE(2, 3), true);
    const auto writer = scene.writer();
    writer->reshape("g/a", true, [](const Document& /*document*/) { return Shape{2}; });
    CHECK(parse_shape(scene.remote_reader()->read("g/a").value()) == Shape{2});
    scene.store->erase_folder("top");
    REQUIRE(writer->add("top", scene.array(9)));
    CHECK_FALSE(scene.remote_reader()->read("top"));
}

TEST_CASE("damage spoils no more of consolidated metadata than it must") {
    const Scene scene(GENERATE(2, 3));
    scene.put(scene.array_key("top"), "{");
    Hierarchy::open(scene.store, {.consolidate = true}, true)->flush();
    CHECK(scene.remote_reader()->members("") == std::vector<std::string>{"g"});

    const std::string key = scene.format == 3 ? v3_key : v2_consolidated_key;
    Json stored = parse_json(scene.get(key));
    Json& entries = (scene.format == 3 ? stored[v3_consolidated_member] : stored)["metadata"];
    entries[scene.format == 3 ? "bad" : "bad/.zarray"] = 5;
    entries["../outside/.zgroup"] = Json::object();
    scene.put(key, dump_json(stored));
    const auto reader = scene.remote_reader();
    CHECK(reader->members("") == std::vector<std::string>{"bad", "g"});
    CHECK(fault_of([&] { return reader->read("bad"); }) == Fault::damaged);

    entries = "nonsense";
    scene.put(key, dump_json(stored));
    CHECK(scene.remote_reader()->read("g/a"));
}

}  // namespace h5zarr::testing
