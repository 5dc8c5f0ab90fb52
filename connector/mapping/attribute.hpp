#pragma once

// Between HDF5 attributes and a document's `attributes`, with the conventions of xarray and NCZarr.

#include <optional>
#include <string>
#include <vector>

#include "format/metadata.hpp"
#include "mapping/note.hpp"

namespace h5zarr {

/// An HDF5 attribute as plain data.
struct Attribute {
    std::string name;
    TypeDescription type;
    Extent extent{};
    Json value{};  ///< nested as the extent's shape
    bool has_utf8_name = false;
    std::string named_type{};  ///< the id of its committed type
};

/// What is known of the node that holds an attribute.
struct AttributeOwner {
    int format = 3;
    const ArrayMetadata* array = nullptr;  ///< null for a group or named type
    bool is_foreign = false;               ///< another tool wrote the array, or its `_FillValue`
    bool is_netcdf = false;                ///< netCDF's single numbers are lists of one, which Zarr shows bare
    bool is_scale = false;                 ///< it is a dimension scale, whose NAME Zarr readers do not see
};

/// Whether an attribute only ties dimensions to their scales and labels, or is netCDF's bookkeeping.
bool is_bookkeeping(const std::string& name, const Json& value);

/// The attribute that an entry of the note describes; nothing if it has no type, or another tool has changed or
/// removed the Zarr attribute.
std::optional<Attribute> noted_attribute(const AttributeEntry& entry, const Json& attributes);

/// The key in Zarr's attributes that holds an attribute, or is to hold it.
std::string key_of_attribute(const Json& attributes, const std::string& name);
/// The attribute that the JSON at a key stands for, with no help from a note.
Attribute plain_attribute(const Json& attributes, const std::string& key, const AttributeOwner& owner);
/// The JSON that an attribute stands for, if it has the string type in which we show JSON that HDF5 has no type for.
std::optional<Json> json_in(const Attribute& attribute);

/// The attributes that the plain Zarr metadata stands for, except the names for which `skip` is true.
std::vector<Attribute> plain_attributes(const Json& attributes, const AttributeOwner& owner,
                                        const std::function<bool(const std::string& name)>& skip);

/// Stores an attribute in a document, and returns its entry for the note.
AttributeEntry put_attribute(Document& document, const Attribute& attribute, const AttributeOwner& owner);
void remove_attribute(Document& document, const std::string& name, const AttributeOwner& owner);

}  // namespace h5zarr
