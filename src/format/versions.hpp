// The parts of an array's document that differ between v2 and v3.
#pragma once

#include "format/metadata.hpp"

namespace h5zarr {

/// These fill in all but the shape, which they need, and the fill value and dimension names.
void parse_v2_array(const Json& metadata, ArrayMetadata& array);
void parse_v3_array(const Json& metadata, ArrayMetadata& array);
Json v2_array_metadata(const ArrayMetadata& array);
Json v3_array_metadata(const ArrayMetadata& array);

/// The shape of a regular grid's chunks.
Shape parse_chunk_shape(const Json& list, const Shape& shape);

/// A codec with every setting that strict v3 readers require.
CodecSpec with_all_settings(CodecSpec codec, std::size_t element_size);

/// NCZarr derives a setting of szip from the array's shape. This writes it down, so that the shape can change.
void pin_szip_scanline(Json& v2_metadata, const Json& shape);

}  // namespace h5zarr
