"""Recipes whose pixels are compared with imgaug's own."""

import yaml

from augbeam.augment.spec import build

# With every value fixed, both sides have the same draw.
EXACT = [
    "[Fliplr: 1, Flipud: 1]",
    "[Rot90: {k: 1, keep_size: false}, Fliplr: 1, Crop: {px: [3, 5, 7, 9], keep_size: false}]",
    "[Rot90: {k: 3, keep_size: false}, Rot90: 2]",
    "[Crop: {percent: 0.13, keep_size: false}, Pad: {px: [1, 2, 3, 4], pad_cval: 77, keep_size: false}, Add: 9]",
    *(
        f"[Pad: {{px: 11, pad_mode: {mode}, pad_cval: 200, keep_size: false}}]"
        for mode in "constant edge linear_ramp maximum mean median minimum reflect symmetric wrap".split()  # noqa: SIM905
    ),
    "[CenterCropToFixedSize: {width: 51, height: 40}, PadToFixedSize: {width: 70, height: 70, position: left-top}]",
    "[CenterPadToSquare, CenterCropToMultiplesOf: {width_multiple: 7, height_multiple: 9}]",
    "[CenterCropToAspectRatio: 2.0, CenterPadToPowersOf: {width_base: 2, height_base: 3}]",
    *(
        f"[Resize: {{size: {size}, interpolation: {how}}}]"
        for size in (0.7, 1.6)
        for how in ("nearest", "linear", "area", "cubic")
    ),
    "[Resize: {size: {shorter-side: 77, longer-side: keep-aspect-ratio}}]",
    "[Multiply: 1.2, LinearContrast: 0.75, Add: -20.4]",
    "[GammaContrast: 1.7, Invert: 1, SigmoidContrast: {gain: 7, cutoff: 0.4}, LogContrast: 0.9]",
    "[Solarize: {p: 1, threshold: 100}, pillike.EnhanceBrightness: 1.3]",
    "[Add: 50, TranslateX: {px: 20, cval: 30}, Multiply: 1.5, TranslateY: {px: -10, cval: 90}, Invert: 1]",
    "[WithChannels: {channels: 0, children: [Add: 40]}, GaussianBlur: 1.5, Grayscale: 1.0]",
    "[AddToHueAndSaturation: -70, AddToHue: 200, AddToSaturation: 90]",
    "[MultiplyHueAndSaturation: 1.7, MultiplyHue: -0.6, RemoveSaturation: 0.4]",
    "[AveragePooling: {kernel_size: 3, keep_size: false}]",
]
CLOSE = [
    "[Fliplr: 1, Crop: {percent: [0.02, 0.09, 0.05, 0.07]}, Affine: {rotate: 11, scale: 1.1, translate_percent: 0.06, shear: {x: 4, y: 4}}, Multiply: 1.2, LinearContrast: 0.8]",  # noqa: E501
    "[Resize: {size: {height: 300, width: 300}}, Crop: {percent: 0.05}, Affine: {rotate: -9, scale: 0.93}, Multiply: 0.8, LinearContrast: 1.25]",  # noqa: E501
    "[Affine: {scale: {x: 1.3, y: 0.8}, rotate: 25, shear: {x: 20, y: -15}, translate_px: {x: 9, y: -14}, cval: 128}]",
    "[Affine: {shear: 15, rotate: 30, fit_output: true}]",
    "[Rotate: {rotate: 20, cval: 255}, Multiply: 0.6, Rotate: {rotate: -35, cval: 40}, Add: 30]",
    "[Rotate: 20, Solarize: {p: 1, threshold: 128}, Rotate: 5]",
    "[Rotate: 10, CropAndPad: {px: [-20, 15, 10, -5], pad_cval: 200}]",
    "[Pad: {px: [0, 20, 0, 0], pad_cval: 255}, Rot90: 1]",
    "[Rotate: {rotate: 15, mode: reflect}, TranslateX: {px: 30, mode: wrap}]",
    *(f"[Affine: {{scale: 0.7, rotate: 15, mode: {mode}}}]" for mode in ("edge", "symmetric", "reflect", "wrap")),
    "[AffineCv2: {rotate: 12, shear: 8, translate_percent: 0.1, mode: replicate}]",
    "[KeepSizeByResize: [Crop: {px: 20, keep_size: false}]]",
    "[Affine: {scale: 0.5}]",
]


def stock(steps, pixels):
    return build.from_steps(yaml.safe_load(steps), try_out=False)(image=pixels.copy())
