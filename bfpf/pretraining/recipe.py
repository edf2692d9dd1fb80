"""Every default of pre-training, with its reason."""

from dataclasses import dataclass

from ..training.trainer import RateFactors


@dataclass(frozen=True)
class Recipe:
    batch_size: int = 8  # A CPU gains no speed from larger batches, and more steps learn more.
    learning_rate: float = 3e-4  # for a truncated BERT; `scratch_rate` gives a new model's
    # The parts that start from nothing, or that were made for BERT's last layer, learn faster than the rest.
    rate_factors: RateFactors = (("prompt_encoder", 3.0), ("seq_match", 100.0), ("cls.predictions", 3.0))
    # With no limit given, a run ends at the first of these, so that a small corpus is not learned by heart.
    minutes: float = 10
    epochs: float = 20
    curve_pairs: int = 24  # The curve is measured eleven times, so each point must be cheap.
    final_pairs: int = 400


RECIPE = Recipe()


@dataclass(frozen=True)
class BaseRecipe:
    """For a narrow model that learns from a teacher."""

    characters: int = 5_000_000
    epochs: float = 6  # Six passes of the student cost about as much as the teacher's one.
    batch_size: int = 96
    learning_rate: float = 3e-3
    further_learning_rate: float = 1.5e-3  # for a finished run. The errors rise while the rate is at its first peak.
    # The projection moves every token's embedding at once, and the embeddings are a tenth of the states' size.
    rate_factors: RateFactors = (("projection", 0.1), ("embeddings.weight", 0.3), ("seq_match", 10.0))
    narrowest_bfloat16: int = 256  # Large batches make bfloat16 pay at half the usual width.
    masked: float = 0.08
    shifted: float = (
        0.15  # These texts start at a random position, or those beyond the longest text would go untrained.
    )
    masked_vocabulary: int = 3500  # The tokens that the masked-LM loss tells apart. They are 99% of Chinese text.
    # Of the teacher's sentiment mask, topic masks and mean state. A block's leading components have more variance, so
    # the first, which has the fewest, counts the most.
    components: tuple[int, ...] = (64, 192, 192)
    pretraining_weight: float = 0.05  # of the masked-LM and next-sentence losses, against 1 for each of the teacher's
    next_sentence_gradient: float = 0.3
    texts_per_pair: int = 16
    longest: int = 120  # tokens in a text
    held_out_texts: int = 256
    shard_texts: int = 2048  # The teacher's outputs for them take about 15 MB, and two minutes of one core.
    window: int = 48  # shards on disk


BASE_RECIPE = BaseRecipe()
