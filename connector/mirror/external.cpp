#include "mirror/external.hpp"

#include <cstdlib>
#include <filesystem>
#include <sstream>

#include "store/open.hpp"

namespace h5zarr {
namespace {

std::vector<std::string> local_candidates(const File& from, const std::string& target, hid_t lapl) {
    if (is_store_url(target)) return {target};
    return search_names(target, std::filesystem::path(from.hierarchy->store().name()).parent_path(), "HDF5_EXT_PREFIX",
                        query_text([&](char* out, std::size_t size) { return H5Pget_elink_prefix(lapl, out, size); }));
}

/// The link's own access list if it has one, else the store's; in either case with this connector.
Hid linked_file_access(const File& from, hid_t lapl) {
    const hid_t own = check(H5Pget_elink_fapl(lapl));
    Hid fapl(own == H5P_DEFAULT ? H5Pcopy(from.settings.fapl) : own);
    if (own != H5P_DEFAULT) {
        hid_t connector = H5I_INVALID_HID;
        void* options = nullptr;
        check(H5Pget_vol_id(from.settings.fapl, &connector));
        const Hid owned(connector);
        check(H5Pget_vol_info(from.settings.fapl, &options));
        const herr_t status = H5Pset_vol(fapl, connector, options);
        H5VLfree_connector_info(connector, options);
        check(status);
    }
    // The file's id is closed before the objects that were opened through it.
    check(H5Pset_fclose_degree(fapl, H5F_CLOSE_WEAK));
    return fapl;
}

}  // namespace

std::vector<std::string> search_names(const std::string& target, const std::filesystem::path& origin,
                                      const char* variable, const std::string& prefix) {
    std::vector<std::string> names;
    std::filesystem::path name = target;
    if (name.is_absolute()) {
        names.push_back(target);
        name = name.filename();
    }
    const auto add_folder = [&](std::string folder) {
        constexpr std::string_view origin_word = "${ORIGIN}";
        if (folder.starts_with(origin_word)) folder.replace(0, origin_word.size(), (origin / ".").string());
        if (!folder.empty()) names.push_back(folder / name);
    };
    const char* listed = std::getenv(variable);
    std::istringstream folders(listed == nullptr ? "" : listed);
    for (std::string folder; std::getline(folders, folder, ':');) add_folder(folder);
    add_folder(prefix);
    names.push_back(origin / name);
    names.push_back(name);
    return names;
}

Hid open_linked_file(const File& from, const std::string& target, const std::string& group, const std::string& object,
                     hid_t lapl) {
    if (lapl == H5P_DEFAULT) lapl = H5P_LINK_ACCESS_DEFAULT;
    const Hid fapl = linked_file_access(from, lapl);
    unsigned intent = 0;
    check(H5Pget_elink_acc_flags(lapl, &intent));
    if (intent == H5F_ACC_DEFAULT) intent = from.settings.intent & H5F_ACC_RDWR;
    H5L_elink_traverse_t callback = nullptr;
    void* data = nullptr;
    check(H5Pget_elink_cb(lapl, &callback, &data));
    if (callback != nullptr &&
        callback(from.settings.name.c_str(), group.c_str(), target.c_str(), object.c_str(), &intent, fapl, data) < 0) {
        fail(Fault::other, "traversal operator failed");
    }

    const bool is_remote = from.hierarchy->store().is_remote();
    const auto names = is_remote
                           ? std::vector{resolve_remote_link(from.settings.location, target, from.settings.options)}
                           : local_candidates(from, target, lapl);
    const SilencedErrors silenced;
    std::string cause = "no such file";
    for (const std::string& name : names) {
        std::error_code ignored;
        if (!is_store_url(name) && !std::filesystem::exists(name, ignored)) continue;
        if (Hid file = Hid::if_valid(H5Fopen(name.c_str(), intent, fapl)); file.is_open()) return file;
        cause = LibraryError().what();
    }
    throw DanglingLink(
        concat("unable to open external file, external link file name = '", without_secrets(target), "': ", cause));
}

}  // namespace h5zarr
