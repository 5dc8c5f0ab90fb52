#include "codec/element_filter.hpp"

#include "codec/numpy_type.hpp"

namespace h5zarr {

ElementFilter::ElementFilter(Stage& stage, const Json& decoded, const Json& encoded)
    : decoded_(decoded.is_null() ? stage.chunk.type : parse_numpy_type(decoded)),
      encoded_(encoded.is_null() ? decoded_ : parse_numpy_type(encoded)),
      fill_(stage.chunk.fill) {
    stage.require_elements();
    for (const DataType* type : {&decoded_, &encoded_}) {
        if (!is_integer(*type) && type->kind != Kind::real) {
            fail(Fault::unsupported, "it does not take the data type ", excerpt(numpy_type_to_json(*type)));
        }
    }
    // Bytes are viewed as the filter's type, whatever they were. An array keeps its values.
    if (stage.is_serialized ? stage.size % decoded_.size != 0 : decoded_.size != stage.chunk.type.size) {
        fail(Fault::damaged, "its data type ", excerpt(decoded), " does not fit the array's");
    }
    if (!stage.is_serialized) decoded_ = in_order(decoded_, stage.chunk.type.order);
    fill_.resize(decoded_.size);
    stage.size = stage.size / decoded_.size * encoded_.size;
    stage.chunk.type = encoded_;
}

ElementFilter::ElementFilter(Stage& stage, const DataType& encoded)
    : ElementFilter(stage, Json(), numpy_type_to_json(encoded)) {}

CodecPtr ElementFilter::finish(std::unique_ptr<ElementFilter> filter, Stage& stage) {
    stage.chunk.fill = text_of(filter->encode(bytes_of(filter->fill_)).view());
    return filter;
}

Buffer ElementFilter::encode(ByteView decoded) const {
    const std::size_t count = decoded.size() / decoded_.size;
    Buffer encoded(count * encoded_.size);
    Carry carry;
    for (std::size_t i = 0; i < count; ++i) {
        const ByteView element = decoded.subspan(i * decoded_.size, decoded_.size);
        if (!encode_one(element.data(), encoded.data() + i * encoded_.size, carry) && text_of(element) != fill_) {
            fail(Fault::unsupported, "the value ", dump_json(load_real(element.data(), decoded_)),
                 " cannot be stored in the data type ", excerpt(numpy_type_to_json(encoded_)));
        }
    }
    return encoded;
}

ByteView ElementFilter::decode(ByteView encoded, Output& out) const {
    const std::size_t count = encoded.size() / encoded_.size;
    const ByteSpan room = out.reserve(count * decoded_.size);
    Carry carry;
    for (std::size_t i = 0; i < count; ++i) {
        decode_one(encoded.data() + i * encoded_.size, room.data() + i * decoded_.size, carry);
    }
    return room;
}

bool cast_number(const std::byte* from, const DataType& from_type, std::byte* to, const DataType& to_type) {
    if (!is_integer(from_type) || !is_integer(to_type)) return store_real(to, to_type, load_real(from, from_type));
    return store_wide(to, to_type, load_wide(from, from_type));
}

}  // namespace h5zarr
