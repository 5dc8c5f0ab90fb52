// numcodecs' LZMA, whose settings are the arguments of Python's lzma module.
#include <lzma.h>

#include <algorithm>
#include <array>

#include "codec/codec.hpp"

namespace h5zarr {
namespace {

constexpr std::uint32_t max_lzma_dictionary = 512U << 20U;

enum class LzmaFormat : std::uint8_t { automatic, xz, alone, raw };

/// A list of filters as the library takes it. It points into itself, so it cannot move.
class LzmaFilters {
public:
    explicit LzmaFilters(const Settings& settings) {
        const Json& list = settings["filters"];
        const bool alone = settings.integer("format", 1) == static_cast<int>(LzmaFormat::alone);
        if (list.is_null()) {
            set(0, alone ? LZMA_FILTER_LZMA1 : LZMA_FILTER_LZMA2, settings);
        } else if (!list.is_array() || list.empty() || list.size() > LZMA_FILTERS_MAX) {
            settings.refuse("filters");
        }
        for (std::size_t i = 0; i < list.size(); ++i) {
            set(i, static_cast<lzma_vli>(Settings(list[i]).integer("id")), Settings(list[i]));
        }
        filters_.at(std::max<std::size_t>(list.size(), 1)).id = LZMA_VLI_UNKNOWN;
    }
    LzmaFilters(const LzmaFilters&) = delete;
    LzmaFilters& operator=(const LzmaFilters&) = delete;

    [[nodiscard]] const lzma_filter* list() const { return filters_.data(); }
    [[nodiscard]] const lzma_options_lzma* first() const { return &options_[0].lzma; }

private:
    void set(std::size_t i, lzma_vli id, const Settings& settings) {
        const auto take = [&](std::string_view key, std::uint32_t fallback) {
            return static_cast<std::uint32_t>(settings.integer(key, fallback));
        };
        Choices& choices = options_.at(i);
        if (id == LZMA_FILTER_DELTA) {
            choices.delta.dist = take("dist", 1);
            filters_.at(i) = {id, &choices.delta};
        } else if (id == LZMA_FILTER_LZMA1 || id == LZMA_FILTER_LZMA2) {
            lzma_options_lzma& lzma = choices.lzma;
            if (lzma_lzma_preset(&lzma, take("preset", LZMA_PRESET_DEFAULT)) != 0) settings.refuse("preset");
            lzma.dict_size = take("dict_size", lzma.dict_size);
            if (lzma.dict_size > max_lzma_dictionary) settings.refuse("dict_size");
            lzma.lc = take("lc", lzma.lc);
            lzma.lp = take("lp", lzma.lp);
            lzma.pb = take("pb", lzma.pb);
            filters_.at(i) = {id, &lzma};
        } else {
            choices.branch.start_offset = take("start_offset", 0);
            filters_.at(i) = {id, &choices.branch};
        }
    }

    struct Choices {
        lzma_options_lzma lzma;
        lzma_options_delta delta;
        lzma_options_bcj branch;
    };
    std::array<Choices, LZMA_FILTERS_MAX> options_{};
    std::array<lzma_filter, LZMA_FILTERS_MAX + 1> filters_{};
};

/// One run of the library over a whole input.
class LzmaStream {
public:
    template <class Start>
    LzmaStream(ByteView input, const Start& start) {
        const lzma_ret result = start(&stream_);
        if (result == LZMA_MEM_ERROR) throw std::bad_alloc();
        if (result != LZMA_OK) fail(Fault::unsupported, "its format, check or filters are not supported");
        stream_.next_in = data_as<std::uint8_t>(input);
        stream_.avail_in = input.size();
    }
    LzmaStream(const LzmaStream&) = delete;
    LzmaStream& operator=(const LzmaStream&) = delete;
    ~LzmaStream() { lzma_end(&stream_); }

    /// Goes on after the bytes that `room` already holds. False if it needs more room.
    bool run(ByteSpan room) {
        stream_.next_out = room_as<std::uint8_t>(room) + produced();
        stream_.avail_out = room.size() - produced();
        lzma_ret result = LZMA_OK;
        while (result == LZMA_OK) result = lzma_code(&stream_, LZMA_FINISH);
        if (result == LZMA_STREAM_END) return true;
        if (result == LZMA_BUF_ERROR && stream_.avail_out == 0) return false;
        if (result == LZMA_MEM_ERROR || result == LZMA_MEMLIMIT_ERROR) throw std::bad_alloc();
        fail(Fault::damaged, "the compressed data is damaged or cut short");
    }
    [[nodiscard]] std::size_t produced() const { return stream_.total_out; }

private:
    lzma_stream stream_{};
};

class LzmaCodec : public Codec {
public:
    explicit LzmaCodec(const Settings& settings)
        : format_(static_cast<LzmaFormat>(settings.clamped("format", 1, 0, 3))),
          check_(settings.clamped("check", -1, -1, LZMA_CHECK_ID_MAX)),
          filters_(settings) {}

    [[nodiscard]] Buffer encode(ByteView decoded) const override {
        LzmaStream stream(decoded, [&](lzma_stream* state) {
            if (format_ == LzmaFormat::raw) return lzma_raw_encoder(state, filters_.list());
            if (format_ == LzmaFormat::alone) return lzma_alone_encoder(state, filters_.first());
            const lzma_check check = check_ < 0 ? LZMA_CHECK_CRC64 : static_cast<lzma_check>(check_);
            return lzma_stream_encoder(state, filters_.list(), check);
        });
        Buffer encoded(lzma_stream_buffer_bound(decoded.size()));
        while (!stream.run(encoded.span())) encoded.resize(2 * encoded.size());
        encoded.resize(stream.produced());
        return encoded;
    }

    [[nodiscard]] ByteView decode(ByteView encoded, Output& out) const override {
        LzmaStream stream(encoded, [&](lzma_stream* state) {
            if (format_ == LzmaFormat::raw) return lzma_raw_decoder(state, filters_.list());
            return lzma_auto_decoder(state, max_lzma_dictionary + (1U << 20U), LZMA_CONCATENATED);
        });
        ByteSpan room = out.first_room(encoded.size());
        while (!stream.run(room)) room = out.more_room(stream.produced());
        return room.first(stream.produced());
    }

private:
    LzmaFormat format_;
    int check_;
    LzmaFilters filters_;
};

}  // namespace

CodecPtr make_lzma(const Settings& settings, Stage& stage) {
    stage.compress(lzma_stream_buffer_bound(stage.size));
    return std::make_unique<LzmaCodec>(settings);
}

}  // namespace h5zarr
