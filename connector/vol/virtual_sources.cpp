// Only the sources that a read touched are looked at, once for each open of the dataset, and after the read: HDF5 then
// has them open, which makes a second open cheap.
#include "vol/virtual_sources.hpp"

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <set>

#include "mirror/external.hpp"
#include "store/open.hpp"
#include "vol/guard.hpp"
#include "vol/pointer.hpp"

namespace h5zarr {

/// One of a virtual dataset's mappings.
struct VirtualSource {
    std::string file;
    std::string dataset;
    std::vector<hsize_t> low;  ///< the corners of what it fills; none if that is the whole, or has no end
    std::vector<hsize_t> high;
    bool is_unlimited = false;
};

struct UncheckedSources : std::vector<VirtualSource> {};

namespace {

H5VL_dataset_class_t inner_dataset_callbacks;

std::vector<VirtualSource> sources_of(hid_t dataset) {
    const Hid dcpl = Hid::if_valid(H5Dget_create_plist(dataset));
    std::size_t count = 0;
    if (dcpl.is_open() && H5Pget_layout(dcpl) == H5D_VIRTUAL) check(H5Pget_virtual_count(dcpl, &count));
    std::vector<VirtualSource> sources(count);
    for (std::size_t at = 0; at < count; ++at) {
        VirtualSource& source = sources[at];
        source.file = query_text([&](char* out, std::size_t n) { return H5Pget_virtual_filename(dcpl, at, out, n); });
        source.dataset =
            query_text([&](char* out, std::size_t n) { return H5Pget_virtual_dsetname(dcpl, at, out, n); });
        const Hid space(H5Pget_virtual_vspace(dcpl, at));
        if (H5Sget_select_type(space) != H5S_SEL_HYPERSLABS) continue;
        source.is_unlimited = static_cast<hsize_t>(H5Sget_select_npoints(space)) == H5S_UNLIMITED;
        if (source.is_unlimited) continue;
        source.low = source.high = std::vector<hsize_t>(static_cast<std::size_t>(H5Sget_simple_extent_ndims(space)));
        check(H5Sget_select_bounds(space, source.low.data(), source.high.data()));
    }
    return sources;
}

/// A source's name may hold %b for the number of a block, and %% for a percent sign.
std::string name_for_block(const std::string& pattern, unsigned block) {
    std::string name;
    for (std::size_t at = 0; at < pattern.size(); ++at) {
        const char next = pattern[at] == '%' ? pattern[++at] : '\0';
        name += next == 'b' ? std::to_string(block) : std::string(1, pattern[at]);
    }
    return name;
}

/// A walk from a virtual dataset through its sources, the external links to them, and their own sources. It throws at
/// the first store.
class SourceWalk {
public:
    explicit SourceWalk(hid_t dataset)
        : file_(H5Iget_file_id(dataset)),
          fapl_(native_access(Hid(H5Fget_access_plist(file_)))),
          dapl_(H5Dget_access_plist(dataset)) {
        check(H5Fget_intent(file_, &intent_));
        intent_ &= H5F_ACC_SWMR_READ;
        check(H5Pset_fclose_degree(fapl_, H5F_CLOSE_DEFAULT));
        check(H5Pset_elink_cb(dapl_, cross_link, this));
        prefix_ = query_text([&](char* out, std::size_t n) { return H5Pget_virtual_prefix(dapl_, out, n); });
        path_ = path_of(file_);
    }

    void visit(const VirtualSource& source) { visit(file_, path_, source); }

private:
    /// A name may be relative to a working directory that the program has left. The descriptor is not.
    std::filesystem::path path_of(hid_t file) const {
        const std::string name = query_text([&](char* out, std::size_t n) { return H5Fget_name(file, out, n); });
        void* descriptor = nullptr;
        if (H5Pget_driver(fapl_) != H5Pget_driver(sec2_access()) || H5Fget_vfd_handle(file, fapl_, &descriptor) < 0)
            return name;
        const std::string link = concat("/proc/self/fd/", *static_cast<int*>(descriptor));
        std::error_code error;
        if (std::filesystem::equivalent(name, link, error)) return name;
        const auto real = std::filesystem::read_symlink(link, error);
        return error ? std::filesystem::path(name) : real;
    }

    /// The ordinary file that HDF5 finds for a name in the file `holder`, if any.
    std::optional<std::string> find(const std::filesystem::path& holder, const std::string& name, const char* variable,
                                    const std::string& prefix) const {
        const auto refuse_if_store = [&](const std::string& found, hid_t fapl) {
            if (!classify(found, fapl, NameUse::open)) return;
            fail(Fault::unsupported, "a virtual dataset in '", holder.string(), "' has the Zarr store '",
                 without_secrets(name), "' as a source, which HDF5 cannot read through it: open the store itself");
        };
        if (is_store_url(name)) {
            refuse_if_store(name, fapl_);
            return std::nullopt;
        }
        std::error_code ignored;
        auto names = search_names(name, holder.parent_path(), variable, prefix);
        for (int attempt = 0; attempt < 2; ++attempt) {
            for (const std::string& candidate : names) {
                if (!std::filesystem::exists(candidate, ignored)) continue;
                refuse_if_store(candidate, H5P_FILE_ACCESS_DEFAULT);
                return candidate;
            }
            // Last, HDF5 looks beside the file that a symbolic link to the holder leads to.
            names = search_names(name, std::filesystem::canonical(holder, ignored).parent_path(), variable, "");
        }
        refuse_if_store(name, H5P_FILE_ACCESS_DEFAULT);
        return std::nullopt;
    }

    static herr_t cross_link(const char* holder, const char* /*group*/, const char* name, const char* /*object*/,
                             unsigned* /*flags*/, hid_t /*fapl*/, void* self) noexcept {
        auto& walk = *static_cast<SourceWalk*>(self);
        try {
            const bool is_first =
                holder == query_text([&](char* out, std::size_t n) { return H5Fget_name(walk.file_, out, n); });
            walk.find(is_first ? walk.path_ : holder, name, "HDF5_EXT_PREFIX", "");
            return 0;
        } catch (...) {
            walk.refusal_ = std::current_exception();
            return -1;
        }
    }

    /// False if the dataset is missing.
    bool visit_dataset(hid_t file, const std::string& name) {
        const Hid dataset = Hid::if_valid(H5Dopen2(file, name.c_str(), dapl_));
        if (refusal_) std::rethrow_exception(refusal_);
        if (!dataset.is_open()) return false;
        if (H5Dget_offset(dataset) != HADDR_UNDEF || is_chunked(dataset)) return true;
        const Hid holder(H5Iget_file_id(dataset));
        const std::filesystem::path path = path_of(holder);
        std::error_code ignored;
        if (!seen_.emplace(std::filesystem::weakly_canonical(path, ignored), name).second) return true;
        for (const VirtualSource& source : sources_of(dataset)) visit(holder, path, source);
        return true;
    }

    static bool is_chunked(hid_t dataset) {
        H5D_chunk_index_t index{};
        return H5Dget_chunk_index_type(dataset, &index) >= 0;
    }

    bool visit_block(hid_t holder, const std::filesystem::path& path, const std::string& file,
                     const std::string& dataset) {
        if (file == ".") return visit_dataset(holder, dataset);
        const auto found = find(path, file, "HDF5_VDS_PREFIX", prefix_);
        const Hid source = found ? Hid::if_valid(H5Fopen(found->c_str(), intent_, fapl_)) : Hid();
        return source.is_open() && visit_dataset(source, dataset);
    }

    void visit(hid_t holder, const std::filesystem::path& path, const VirtualSource& source) {
        const auto names = [&](unsigned block) {
            return std::pair(name_for_block(source.file, block), name_for_block(source.dataset, block));
        };
        for (unsigned block = 0; block == 0 || names(block) != names(0); ++block) {
            const auto [file, dataset] = names(block);
            // A series ends at its first missing file, which is no store for having a name like the others.
            std::error_code ignored;
            if (block > 0 && has_suffix(file, ".zarr") && !std::filesystem::exists(path.parent_path() / file, ignored))
                return;
            if (!visit_block(holder, path, file, dataset)) return;
        }
    }

    Hid file_;
    Hid fapl_;
    Hid dapl_;
    unsigned intent_ = 0;
    std::string prefix_;
    std::filesystem::path path_;
    std::set<std::pair<std::string, std::string>> seen_;
    std::exception_ptr refusal_;
};

/// Rules out contiguous and chunked datasets, for far less than a copy of the creation list costs.
bool may_be_virtual(void* raw) {
    haddr_t offset = HADDR_UNDEF;
    H5VL_native_dataset_optional_args_t args{.get_offset = {&offset}};
    H5VL_optional_args_t call{H5VL_NATIVE_DATASET_GET_OFFSET, &args};
    if (native().dataset_cls.optional(raw, &call, H5P_DATASET_XFER_DEFAULT, nullptr) >= 0 && offset != HADDR_UNDEF)
        return false;
    H5D_chunk_index_t index{};
    args.get_chunk_idx_type = {&index};
    call.op_type = H5VL_NATIVE_DATASET_GET_CHUNK_INDEX_TYPE;
    if (native().dataset_cls.optional(raw, &call, H5P_DATASET_XFER_DEFAULT, nullptr) >= 0) return false;
    H5Eclear2(H5E_DEFAULT);
    return true;
}

Hid second_id_of(const Handle& dataset) {
    const H5VL_loc_params_t here{H5I_DATASET, H5VL_OBJECT_BY_NAME, {.loc_by_name = {".", H5P_LINK_ACCESS_DEFAULT}}};
    H5VL_dataset_get_args_t access{H5VL_DATASET_GET_DAPL, {}};
    check(native().dataset_cls.get(dataset.raw, &access, H5P_DATASET_XFER_DEFAULT, nullptr));
    const Hid dapl(access.args.get_dapl.dapl_id);
    return register_plain(check(native().dataset_cls.open(dataset.raw, &here, ".", dapl, H5P_DEFAULT, nullptr)),
                          H5I_DATASET);
}

template <class Touches>
void check_sources(void* object, const Touches& touches) {
    Handle* handle = as_handle(object);
    if (handle == nullptr || handle->file || handle->has_checked_sources) return;
    handle->has_checked_sources = !handle->unchecked_sources && !may_be_virtual(handle->raw);
    if (handle->has_checked_sources) return;
    const Quiet quiet;
    if (!handle->unchecked_sources)
        handle->unchecked_sources = std::make_shared<UncheckedSources>(sources_of(second_id_of(*handle)));
    UncheckedSources& sources = *handle->unchecked_sources;
    const auto touched = std::ranges::partition(sources, std::not_fn(touches));
    if (!touched.empty()) {
        SourceWalk walk(second_id_of(*handle));
        for (const VirtualSource& source : touched) walk.visit(source);
    }
    sources.erase(touched.begin(), touched.end());
    handle->has_checked_sources = sources.empty();
}

herr_t read_and_check(std::size_t count, void** objects, hid_t* types, hid_t* memory_spaces, hid_t* file_spaces,
                      hid_t dxpl, void** buffers, void** request) noexcept {
    const herr_t status =
        inner_dataset_callbacks.read(count, objects, types, memory_spaces, file_spaces, dxpl, buffers, request);
    return guarded(std::string_view(), [&] {
        const auto failure = status < 0 ? std::optional<LibraryError>(std::in_place) : std::nullopt;
        for (std::size_t at = 0; at < count; ++at) {
            check_sources(objects[at], [space = file_spaces[at]](const VirtualSource& source) {
                return source.low.empty() || space == H5S_ALL || space == H5S_PLIST ||
                       H5Sselect_intersect_block(space, source.low.data(), source.high.data()) != 0;
            });
        }
        if (failure) failure->restore();
        return status;
    });
}

bool is_extensible(hid_t space) {
    std::array<hsize_t, H5S_MAX_RANK> limits{};
    check(H5Sget_simple_extent_dims(space, nullptr, limits.data()));
    return std::ranges::count(limits, H5S_UNLIMITED) > 0;
}

herr_t get_and_check(void* object, H5VL_dataset_get_args_t* args, hid_t dxpl, void** request) noexcept {
    const herr_t status = inner_dataset_callbacks.get(object, args, dxpl, request);
    if (status < 0 || args->op_type != H5VL_DATASET_GET_SPACE || in_store(object) != nullptr) return status;
    return guarded(std::string_view(), [&] {
        Hid space(args->args.get_space.space_id);
        if (is_extensible(space)) check_sources(object, std::mem_fn(&VirtualSource::is_unlimited));
        space.release();
    });
}

}  // namespace

H5VL_dataset_class_t refusing_stores_as_sources(H5VL_dataset_class_t callbacks) {
    inner_dataset_callbacks = callbacks;
    callbacks.read = read_and_check;
    callbacks.get = get_and_check;
    return callbacks;
}

}  // namespace h5zarr
