#include <zip.h>

#include <atomic>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <fstream>
#include <thread>

#include "store/helpers.hpp"
#include "store/open.hpp"
#include "support/temporary_folder.hpp"

namespace h5zarr::testing {
namespace {

struct Zipped {
    TemporaryFolder folder;
    std::string path = folder / "s.zarr.ZIP";
    std::string chunk = pattern(50000);

    /// A store whose every key holds `chunk`.
    [[nodiscard]] std::shared_ptr<Store> zip(const Names& keys, zip_int32_t method = ZIP_CM_STORE) const {
        zip_t* archive = zip_open(path.c_str(), ZIP_CREATE, nullptr);
        for (const std::string& key : keys) {
            const auto index =
                zip_file_add(archive, key.c_str(), zip_source_buffer(archive, chunk.data(), chunk.size(), 0), 0);
            zip_set_file_compression(archive, static_cast<zip_uint64_t>(index), method, 1);
        }
        REQUIRE(zip_close(archive) == 0);
        return open_store(path, {});
    }
};

TEST_CASE_METHOD(Zipped, "a zip store reads and lists, wherever its top is") {
    const std::string top = GENERATE("", "./", "s.zarr/", "deep\\s.zarr\\");
    const auto store = zip({top + "zarr.json", top + "a/zarr.json", top + "a/c/0", top + "a/c/1", top + "../out"},
                           GENERATE(ZIP_CM_STORE, ZIP_CM_DEFLATE));
    CHECK((get_text(*store, "a/c/0") == chunk));
    CHECK(get_text(*store, "a/c/1", {30000, 9}) == chunk.substr(30000, 9));
    CHECK(get_text(*store, "a/c/1", {0, 9, true}) == chunk.substr(49991));
    CHECK(get_text(*store, "a/c/1", {60000, 9}).empty());
    CHECK(!store->get({"a/c/2"}));
    CHECK_THROWS(store->get({"a/c/0", {}, 100}));
    CHECK(names_of(store->list("")) == Names{"a/", "zarr.json"});
    CHECK(names_of(store->list_deep("a")) == Names{"c/0", "c/1", "zarr.json"});
    CHECK(store->list_deep("a/c").at(0).size == chunk.size());
    CHECK(store->list_deep("a/c").at(0).version == store->version("a/c/0"));
    CHECK(store->list("a/c").at(0).version == store->version("a/c/0"));
}

TEST_CASE_METHOD(Zipped, "a zip store cannot be changed or created") {
    CHECK(!open_store(path, {})->get({"zarr.json"}));
    CHECK(fault_of([&] { put_text(*open_store(path, {}), "zarr.json", "{}"); }) == Fault::unsupported);
    const auto store = zip({"zarr.json"});
    CHECK(fault_of([&] { append_text(*store, "zarr.json", "x"); }) == Fault::unsupported);
    CHECK(fault_of([&] { store->erase_folder(""); }) == Fault::unsupported);
}

TEST_CASE_METHOD(Zipped, "a damaged zip file is an error") {
    REQUIRE(zip({"k"}, GENERATE(ZIP_CM_STORE, ZIP_CM_DEFLATE)));
    std::fstream(path, std::ios::in | std::ios::out).seekp(1000) << "damage";
    CHECK(fault_of([&] { open_store(path, {})->get({"k"}); }) == Fault::damaged);
    std::filesystem::resize_file(path, 2000);
    CHECK(fault_of([&] { open_store(path, {}); }) == Fault::damaged);
}

TEST_CASE_METHOD(Zipped, "threads read one zip store at once", "[threads]") {
    const auto store = zip({"a", "b"}, ZIP_CM_DEFLATE);
    std::atomic<int> right = 0;
    std::vector<std::jthread> readers;
    for (const char* key : {"a", "b", "a", "b"}) {
        readers.emplace_back([&, key] {
            for (int i = 0; i < 20; ++i) right += get_text(*store, key) == chunk ? 1 : 0;
        });
    }
    readers.clear();
    CHECK(right == 80);
}

}  // namespace
}  // namespace h5zarr::testing
