"""What `calibrate` reports. None of it changes an inspection."""

from flawmap.records.settings import Box, Settings


class Trial(Settings):
    """Test defects of one kind, drawn on good images that the fit had not seen.

    Attributes:
        length, width: In pixels.
        caught: The share caught at each of the calibration's `contrasts`.
        faintest: The lowest contrast from which three in four were caught, or None if there is none.
    """

    kind: str
    length: float
    width: float
    caught: tuple[float, ...]
    faintest: float | None = None


class TradeOff(Settings):
    """At one threshold: the shares of good images flagged, of test defects caught, and of real defects caught."""

    threshold: float
    false_alarms: float
    drawn: float
    real: float | None = None


class Proof(Settings):
    """What one way of inspecting catches. `real_caught` is the share of the given defective images."""

    false_alarm_rate: float
    real_caught: float | None = None
    trials: tuple[Trial, ...]
    trade_off: tuple[TradeOff, ...]


class Suspect(Settings):
    """A good image that scored high, and where. `number` counts the images from 0, in the order given."""

    name: str
    number: int
    score: float
    box: Box
    left_out: bool


class Calibration(Settings):
    """What `calibrate` was given and what it can promise.

    Attributes:
        left_out: Each image that was not used, and why.
        notes: Whatever was not done as asked, and any mark that all good images share.
        contrasts: Of the test defects, as shares of the surface's brightness.
        whole: The proof for single images, and for strips under `thorough`.
        budgeted: The proof for strips.
    """

    images: int
    false_alarm_rate: float
    false_alarms_per_megapixel: float
    megapixels_per_image: float
    left_out: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    defective_images: int | None = None
    contrasts: tuple[float, ...] = ()
    whole: Proof | None = None
    budgeted: Proof | None = None
    suspects: tuple[Suspect, ...] = ()
