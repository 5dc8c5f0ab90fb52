#include "vol/pointer.hpp"

#include <filesystem>
#include <fstream>

#include "hdf5/space.hpp"
#include "mapping/value.hpp"
#include "store/open.hpp"

namespace h5zarr {
namespace {

constexpr const char* pointer_attribute = "h5zarr_store";
constexpr std::uintmax_t max_pointer_bytes = 64 << 10;

Hid native_access() {
    Hid fapl(H5Pcreate(H5P_FILE_ACCESS));
    check(H5Pset_vol(fapl, Hid(H5VLget_connector_id_by_value(H5_VOL_NATIVE)), nullptr));
    return fapl;
}

/// Spares every ordinary file a second open.
bool may_be_pointer(const std::string& path) {
    std::error_code error;
    const std::uintmax_t size = std::filesystem::file_size(path, error);
    if (error || size > max_pointer_bytes) return false;
    std::string bytes(size, '\0');
    std::ifstream(path, std::ios::binary).read(bytes.data(), static_cast<std::streamsize>(size));
    return bytes.find(pointer_attribute) != std::string::npos;
}

std::string text_attribute_of(hid_t file) {
    const Hid attribute(H5Aopen(file, pointer_attribute, H5P_DEFAULT));
    const Hid type_id(H5Aget_type(attribute));
    const Type type = Type::of(type_id);
    if (type.type_class != H5T_STRING || Extent::of(Hid(H5Aget_space(attribute))).size() != 1) {
        fail(Fault::damaged, "the attribute ", pointer_attribute, " is not one string");
    }
    Elements value(type_id, 1);
    check(H5Aread(attribute, type_id, value.at(0)));
    const char* text = type.is_variable_text ? load_unaligned<const char*>(value.at(0)) : nullptr;
    std::string store =
        type.is_variable_text ? (text == nullptr ? "" : text) : plain_to_json(type, value.at(0)).get<std::string>();
    if (store.empty()) fail(Fault::damaged, "the attribute ", pointer_attribute, " is empty");
    return store;
}

}  // namespace

std::optional<std::string> read_pointer(const std::string& path) {
    if (!may_be_pointer(path)) return std::nullopt;
    const Quiet quiet;
    const Hid file = Hid::if_valid(H5Fopen(path.c_str(), H5F_ACC_RDONLY, native_access()));
    if (!file.is_open() || H5Aexists(file, pointer_attribute) <= 0) return std::nullopt;
    const std::string store = text_attribute_of(file);
    return is_store_url(store) ? store : (std::filesystem::path(path).parent_path() / store).string();
}

void write_pointer(const std::string& path, const std::string& store) {
    if (std::filesystem::exists(path) && !read_pointer(path))
        fail(Fault::exists, path, " exists, and is not a pointer file");
    const Hid file(H5Fcreate(path.c_str(), H5F_ACC_TRUNC, H5P_DEFAULT, native_access()));
    const Hid type = make_type(describe_string(store.size() + 1, H5T_CSET_UTF8, H5T_STR_NULLTERM));
    const Hid attribute(H5Acreate2(file, pointer_attribute, type, Extent().make_space(), H5P_DEFAULT, H5P_DEFAULT));
    check(H5Awrite(attribute, type, store.c_str()));
    check(H5Fflush(file, H5F_SCOPE_LOCAL));
}

}  // namespace h5zarr
