"""Every default of NER, with its reason. Budgets are in tokens, so that a run is repeatable."""

from dataclasses import dataclass

from modeling_bfpf import BfpfConfig

from ..training.trainer import RateFactors


@dataclass(frozen=True)
class Schedule:
    """A tagger trains on about `tokens` tokens, but within the fewest and the most epochs."""

    tokens: int
    fewest_epochs: float
    most_epochs: float
    learning_rate: float


@dataclass(frozen=True)
class TaggerRecipe:
    """How any tagger is trained, be it a teacher or a student."""

    shallow: Schedule = Schedule(130_000, 4, 30, 2e-4)
    deep: Schedule = Schedule(130_000, 2, 8, 6e-5)  # More than 4 layers need fewer epochs and a lower rate.
    distilled: Schedule = Schedule(250_000, 2, 30, 2e-4)  # A pool has more to teach than the examples alone.
    batch_size: int = 8
    fewest_steps: int = 80  # A handful of examples still needs this many.
    mention_replacement: float = 0.3  # Replacing entities by others of their type teaches contexts, not only names.
    dropout: float = 0.1
    # The parts that start from nothing learn faster than the pre-trained ones. `tags.moves` holds the transitions.
    rate_factors: RateFactors = (
        ("tags.moves", 100.0),
        ("prompt_encoder", 5.0),
        ("lexicon.", 5.0),
        ("fusion.", 5.0),
        ("lora_", 6.0),
    )

    def schedule(self, config: BfpfConfig, has_pool: bool = False) -> Schedule:
        return self.deep if config.num_hidden_layers > 4 else self.distilled if has_pool else self.shallow


@dataclass(frozen=True)
class Recipe:
    """The teacher's part and the pool's size are inputs of the labelling stage, and the student's part is not."""

    teacher: TaggerRecipe = TaggerRecipe()
    student: TaggerRecipe = TaggerRecipe()
    pool_characters: int = 100_000  # A 12-layer teacher tags these in about three minutes on 2 cores.
    file_characters: int = 250_000  # A file's tags cost nothing, so the student has the teacher's time as well.
    held_out_rows: int = 200  # On up to this many pool texts, the student's agreement with its teacher is measured.
    teachers_time: float = 0.45  # Under --minutes, this fraction of the time goes to training the teacher.


RECIPE = Recipe()
