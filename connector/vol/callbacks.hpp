#pragma once

// The connector's callbacks, one group to a file. For an object in a store each of them lists what it passes on to
// the mirror, and refuses the rest: a call that slipped through to a dataset there would return zeros in silence.

#include "hdf5/id.hpp"

namespace h5zarr {

H5VL_attr_class_t attribute_callbacks();
H5VL_dataset_class_t dataset_callbacks();
H5VL_datatype_class_t datatype_callbacks();
H5VL_file_class_t file_callbacks();
H5VL_group_class_t group_callbacks();
H5VL_link_class_t link_callbacks();
H5VL_object_class_t object_callbacks();

const H5VL_class_t& connector_class();

/// The text of the options in a file access list.
std::string options_text(hid_t fapl);

}  // namespace h5zarr
