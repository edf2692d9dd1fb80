"""Every default of classification, with its reason. Budgets are in tokens, so that a run is repeatable."""

from dataclasses import dataclass

from ..training.trainer import RateFactors


@dataclass(frozen=True)
class TeacherRecipe:
    """On 2 cores, 12 layers read about 600 tokens a second, or train on 200."""

    template_tokens: int = 4_000  # Each candidate template is tried on this much of the examples.
    example_tokens: int = 75_000  # The verbalizer is fitted on at most this much.
    # Two or three labels are usually sentiments, and a few dozen examples can favour another template by chance.
    sentiment_bias: float = 5.0  # in nats
    # The teacher is fine-tuned only if this budget allows several epochs. One or two did not help.
    tuning_tokens: int = 9_000
    fewest_epochs: int = 3
    most_epochs: int = 5
    batch_size: int = 8
    learning_rate: float = 3e-5


@dataclass(frozen=True)
class SelfTrainingRecipe:
    """This gains several points with dozens of labels or several a text, and changes little on 15 news topics."""

    fewest_labels: int = 8  # With two, it lost a point, and more where the pool was unbalanced.
    fewest_texts: int = 500
    # The covariance of two models' relative counts of the labels was up to 0.08 in balanced pools, and 0.19 in MASSIVE.
    even_covariance: float = 0.08
    uneven_covariance: float = 0.16
    sharpness: float = 5.0  # Softer answers than these teach the head nothing new.
    penalty: float = 5.0  # times the mean squared length of the features
    rounds: int = 3
    # With several labels a text, the teacher leans on the labels' names, and n-grams find the words that go with them.
    multi_label_ngram_weight: float = 0.6
    multi_label_agreement: float = 0.7  # Below this F1 against the teacher, words alone do not tell the labels.


@dataclass(frozen=True)
class PoolRecipe:
    # More labels need more text. The most is what keeps a whole run under 15 minutes on 2 cores.
    tokens: int = 150_000
    tokens_per_further_label: int = 8_000
    most_tokens: int = 220_000
    file_tokens: int = 400_000  # A file's labels cost nothing, so the student has the teacher's time as well.
    fewest_for_ngrams: int = 200  # An n-gram model learns nothing from fewer texts.
    ngram_agreement: float = 0.75  # Where it agrees less with the teacher, it adds more mistakes than it cancels.
    generated_tokens: int = 16_000  # Generated text has few new words, so more of it did not help.
    generated_per_example: int = 40

    def budget(self, labels: int) -> int:
        return min(self.most_tokens, self.tokens + self.tokens_per_further_label * (labels - 2))


@dataclass(frozen=True)
class StudentRecipe:
    batch_size: int = 16
    learning_rate: float = 1.5e-4
    epochs: float = 1.5
    # A teacher's hidden states teach more for each text, and keep the student steady at twice the rate.
    state_components: int = 256
    state_weight: float = 10.0
    state_ridge: float = 0.3
    learning_rate_with_states: float = 3e-4
    short_text: int = 40  # At that rate, texts of fewer tokens learn as well, and sooner, in batches twice the size.
    tokens: int = 250_000  # With more than these in all the epochs, there are fewer epochs.
    # The parts that start from nothing learn faster than the pre-trained ones.
    rate_factors: RateFactors = (("lora_", 6.0), ("answers", 3.0), ("prompt_encoder", 10.0))
    little_text: int = 50_000  # On fewer tokens, full fine-tuning forgets more than it learns.
    mask_weight: float = 0.2  # Before training, the state at the mask says little, and the mean state says more.
    initial_rows: int = 600  # The verbalizer starts from a closed-form fit to this many rows,
    most_initial_rows: int = 2500  # or to this many where that fit does most of the work.
    held_out_rows: int = 200  # On these pool texts, the student's confidence is set and its agreement measured.
    most_repeats: int = 4  # Resampling to the class prior repeats a text at most this often.
    multi_label_epochs: float = 2.0  # Each label is present in few texts, so it takes more passes to learn.
    multi_label_sharpness: float = 4.0  # A rare label's soft scores barely pass 0.5, and the student's would not.


@dataclass(frozen=True)
class Recipe:
    """Every part but the student's is an input of the labelling stage."""

    teacher: TeacherRecipe = TeacherRecipe()
    self_training: SelfTrainingRecipe = SelfTrainingRecipe()
    pool: PoolRecipe = PoolRecipe()
    student: StudentRecipe = StudentRecipe()


RECIPE = Recipe()
