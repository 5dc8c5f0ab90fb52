#pragma once

#include <exception>
#include <optional>

#include "base/options.hpp"
#include "format/metadata.hpp"
#include "mapping/creation.hpp"
#include "mapping/storage.hpp"

namespace h5zarr {

/// An HDF5 dataset and the Zarr array that holds it: both descriptions, and how one becomes the other.
struct DatasetMapping {
    Type type;
    Storage storage;
    Extent extent;  ///< current
    Creation creation;
    ArrayMetadata metadata;             ///< as it was read or made, but with the dimension names kept current
    std::string named_type;             ///< the id of its committed type
    bool is_foreign = false;            ///< no note fits: the HDF5 side is derived from the Zarr side
    bool infers_filters = false;        ///< `creation` lists none yet; they are to be named after the codecs
    bool is_dimension_only = false;     ///< its note says that it is netCDF's dimension without a variable
    bool has_stale_dimensions = false;  ///< what its note says of scales and labels is no longer true
    bool is_in_nczarr = false;
    bool has_document = true;       ///< false from `for_new` until `make_document`
    bool has_changed = false;       ///< this open has created or written it
    bool has_changed_mask = false;  ///< this open has changed its `_FillValue` or v2's `fill_value`
    /// HDF5's fill value, while v2's is null in its place; else empty. data/v2_fill.hpp says why.
    std::string hidden_fill;

    /// For a dataset just made in the mirror. Its fill value is left zero, for the caller to set.
    static DatasetMapping for_new(hid_t dataset, hid_t dcpl, int format, const Options& options);
    /// For a stored array. Throws where it is damaged, or has a type that we lack.
    static DatasetMapping for_stored(const Document& document, const Json& note, bool writable);
    /// For an array that can be listed, but not read.
    static DatasetMapping placeholder(const Shape& shape);

    /// The new array's document, given its note's other fields. `metadata` becomes what that document says.
    Document make_document(Json note);

    /// HDF5's fill value, as an element of the Zarr type.
    [[nodiscard]] std::string fill_value() const;
    /// An HDF5 chunk is the inner chunk of a shard.
    [[nodiscard]] Shape chunk_shape() const;
    [[nodiscard]] std::vector<CodecSpec> chunk_codecs() const;
    [[nodiscard]] Filters filters() const;
};

/// How netCDF-4's NAME begins for a dimension that has no variable.
inline constexpr std::string_view dimension_only_name = "This is a netCDF dimension but not a netCDF variable.";
bool is_dimension_only_name(const Json& name);

/// `<array>_dim<k>`: xarray opens no array whose dimensions have no names.
DimensionNames default_names(const std::string& key, std::size_t rank);

}  // namespace h5zarr
