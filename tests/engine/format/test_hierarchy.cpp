#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <thread>

#include "format/scene.hpp"
#include "support/failure.hpp"

namespace h5zarr::testing {

TEST_CASE("nodes are added, edited, moved and erased") {
    const Scene scene(GENERATE(2, 3));
    const auto writer = scene.writer();
    CHECK(writer->format() == scene.format);
    CHECK_FALSE(writer->add("top", scene.array(9)));
    CHECK_FALSE(writer->add("top", scene.group()));
    CHECK(scene.get(scene.chunk("top")) == "old!");
    writer->edit("g", [](Document& document) { document.attributes["k"] = 1; });
    writer->move("g", "h");
    CHECK(fault_of([&] { writer->move("h", "top"); }) == Fault::exists);
    writer->erase("top");
    CHECK(outline(*writer) == "/ null{}\n/h null{\"k\":1}\n/h/a [4]{\"length\":4}\n");
    CHECK(fault_of([&] { writer->edit("top", [](Document& /*document*/) {}); }) == Fault::not_found);
    CHECK(fault_of([&] { scene.remote_reader()->erase("h"); }) == Fault::denied);
    writer->erase("");
    CHECK(fault_of([&] { return scene.writer(); }) == Fault::not_found);
}

TEST_CASE("the root may be an array") {
    const Scene scene(GENERATE(2, 3));
    CHECK(outline(*scene.remote_reader("top")) == "/ [4]{\"length\":4}\n");
}

TEST_CASE("an edit keeps what we do not understand, and in v2 rewrites one key") {
    const Scene scene(2);
    const std::string array = R"({ "shape":[8], "chunks":[8], "dtype":"<i4", "x":1,
        "compressor":{"id":"szip","mask":32,"pixels-per-block":4} })";
    scene.put("top/.zarray", array);
    scene.put("top/.zattrs", R"({"n": NaN})");
    scene.writer()->edit("top", [](Document& document) { document.attributes["k"] = 1; });
    CHECK(scene.get("top/.zarray") == array);
    CHECK(dump_json(parse_json(scene.get("top/.zattrs"))) == R"({"k":1,"n":NaN})");
    scene.put("top/.zattrs", "{ }");
    scene.writer()->edit("top", [](Document& document) { document.metadata["shape"] = {64}; });
    CHECK(scene.get("top/.zattrs") == "{ }");
    const Json grown = parse_json(scene.get("top/.zarray"));
    CHECK(grown["x"] == 1);
    CHECK(grown["compressor"]["pixels-per-scanline"] == 8);
}

TEST_CASE("a new array shows nothing that a killed delete left, and deletes nothing else") {
    const Scene scene(GENERATE(2, 3));
    scene.store->erase(std::array{scene.array_key("top")});
    scene.put("top/notes.txt", "mine");
    if (scene.format == 2) {  // its chunk "0" could be the same person's file
        CHECK(fault_of([&] { return scene.writer()->add("top", scene.array(9)); }) == Fault::exists);
        CHECK(scene.get(scene.chunk("top")) == "old!");
        scene.store->erase(std::array{std::string("top/notes.txt")});
    }
    REQUIRE(scene.writer()->add("top", scene.array(9)));
    CHECK(scene.get(scene.chunk("top")).empty());
    CHECK(scene.get("top/notes.txt") == (scene.format == 3 ? "mine" : ""));
    CHECK(scene.writer()->read("top").value().attributes["length"] == 9);

    scene.store->erase(std::array{join_key("g", document_key(scene.group()))});
    CHECK(fault_of([&] { return scene.writer()->add("g", scene.array(9)); }) == Fault::exists);
    CHECK(scene.get(scene.chunk("g/a")) == "old!");
}

TEST_CASE("a damaged member fails alone, with its key") {
    const Scene scene(GENERATE(2, 3));
    scene.put(scene.array_key("top"), GENERATE("{\"shape\": [", "[]", R"({"zarr_format":4})"));
    for (const auto& reader : {scene.writer(), scene.remote_reader()}) {
        const std::vector<Lookup> lookups = reader->read_all(std::vector<std::string>{"top", "g", "absent"});
        CHECK(lookups[0].error);
        CHECK(lookups[1].document);
        CHECK_FALSE((lookups[2].document || lookups[2].error));
        CHECK_THAT(message_of([&] { return reader->read("top"); }),
                   Catch::Matchers::StartsWith(scene.array_key("top")));
    }
}

TEST_CASE("creating refuses a folder that is not a store, and a store unless told to replace it") {
    const Scene scene(GENERATE(2, 3));
    CHECK(fault_of([&] { return Hierarchy::create(scene.store, {}, scene.group(), false); }) == Fault::exists);
    const auto above = open_store(scene.folder.path(), {});
    CHECK(fault_of([&] { return Hierarchy::create(above, {}, scene.group(), true); }) == Fault::exists);
    CHECK(scene.get(scene.chunk("top")) == "old!");
}

TEST_CASE("a store that is being replaced is a store at every step") {
    const int old_format = GENERATE(2, 3);
    const Document root = group_document(GENERATE(2, 3));
    const std::string path = GENERATE("", "top");
    for (std::uint64_t call = 0;; ++call) {
        CAPTURE(old_format, root.format, path, call);
        const Scene scene(old_format, true);
        const auto store = std::make_shared<FaultyStore>(open_store(join_key(scene.folder / "s.zarr", path), {}));
        store->stop_at(call);
        if (!error_of([&] { return Hierarchy::create(store, {}, root, true); })) break;
        const auto reader = scene.remote_reader(path);
        if (const auto top = reader->read(path.empty() ? "top" : ""); top && top->is_array) {
            CHECK(scene.get(scene.chunk("top")) == "old!");
        }
        store->heal();
        Hierarchy::create(store, {}, root, true);
        CHECK(outline(*scene.remote_reader(path)) == "/ null{}\n");
        CHECK(store->list("").size() == (root.format == 3 ? 1 : 2));
    }
}

TEST_CASE("racing writers lose no member and no attribute") {
    const Scene scene(GENERATE(2, 3), true);
    std::array<std::atomic<Index>, 5> winners{};
    std::atomic<std::size_t> wins = 0;
    const auto work = [&](Index id) {
        const auto writer = scene.writer();
        for (std::size_t i = 0; i < winners.size(); ++i) {
            if (writer->add(concat("shared", i), scene.array(id))) {
                winners.at(i) = id;
                ++wins;
            }
            writer->add(concat("g/own", id, i), scene.group());
            writer->edit("g", [&](Document& document) { document.attributes[concat(id, i)] = i; });
            writer->flush();
        }
    };
    std::vector<std::thread> threads;
    for (Index id = 1; id <= 4; ++id) threads.emplace_back(work, id);
    for (std::thread& thread : threads) thread.join();

    const auto reader = scene.remote_reader();
    CHECK(outline(*reader) == outline(*scene.writer()));
    CHECK(reader->members("g").size() == 21);
    CHECK(reader->read("g").value().attributes.size() == 20);
    CHECK(wins == winners.size());
    for (std::size_t i = 0; i < winners.size(); ++i) {
        CHECK(reader->read(concat("shared", i)).value().attributes == scene.array(winners.at(i)).attributes);
    }
}

TEST_CASE("a root with no document is a group only to a reader") {
    const Scene scene(GENERATE(2, 3));
    scene.store->erase(std::array{std::string(document_key(scene.group()))});
    CHECK(Hierarchy::open(scene.store, {}, false)->read("g/a"));
    CHECK(fault_of([&] { return scene.writer(); }) == Fault::not_found);
}

}  // namespace h5zarr::testing
