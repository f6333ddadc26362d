"""Every tuned constant of the default fit, with its reason, in the order of docs/method.md.

Inputs and targets are standardised by the time that these apply. None is keyed to a data set.
"""

from math import inf

# Encoding
MOST_CATEGORIES = 200  # with a feature each; more would outgrow the networks, and get effects
MARKED_SHARE = 0.01  # of the rows, from which one of those still has a feature of its own
EFFECT_ROUNDS, EFFECT_UPDATES, EFFECT_RATIOS = 5, 20, (1e-4, 1e4)  # until they hardly move
EFFECT_TERMS, EFFECT_RIDGE, MOST_EFFECTS = 300, 1.0, 20  # features and outputs: the fit stays quick
EFFECT_WIDTH = 10  # typical distances from the median, within which a target is taken as it is
MARK_SPREAD = 0.5  # of a category or a gap; by its own deviation a rare one is cheap to overfit
WARP_ROWS = 5000  # enough to judge a column's shape
WARP_FROM = 1.0  # squared skewness and kurtosis; a milder shape is no trouble to a tanh
WARP_WIDTHS = 0.01, 10, 7  # least, most and count, in typical distances from the median
SWAMPED, SWAMPED_WIDTH = 10.0, 3  # such distances: a deviation that is a few typos, and its warp

# The family of a numeric target
CHOICE_ROWS, CHOICE_ROUNDS = 500, 6  # enough to tell scales apart; to settle censored values
FAMILY_ODDS = 2.0  # nats that each bound must gain, since values may only happen to lie within it
CURVE_GAIN = 0.08  # nats a row that a curved scale must gain, as it shifts a network's attention
FAMILY_ERROR = 2.0  # standard errors by which its squared error may exceed the plain scale's
NEAR_END = 0.9  # of 1 or 100; values that stay further below are no sign of a share
PILE_SHARE, PILE_RATIO, LEAST_PILE = 0.02, 3, 5  # of the rows; times any other tie; rows
KNEES, LOG_KNEE = (0.01, 0.1), 2  # shares of the span: nearly plain scales, and a logarithmic one
MARGINS = 0.03, 0.3, 1.5  # usual distances from a bound, that the scale goes on beyond it
OPEN_END = 20  # spans of the data, at which a scale with only an upper bound has its floor
LEAST_CENSORED_WEIGHT = 0.05  # or nothing would hold a network where all values are censored
LEAST_NOISE = 0.02  # of the usual known error's variance, so that no value counts without end

# Folds. Each adds members, so a small table can afford more.
FOLDS = (300, 8), (1000, 6), (4000, 5), (20_000, 4), (inf, 3)  # up to so many rows, so many folds
MOST_FOLDS_IF_SIZED = 5  # whoever sets the committee's size wants a quicker fit
MOST_GROUP_SHARE = 2 / 3  # of the rows; held out, a larger group leaves too few to train on
USUAL_SINGLES = 0.3  # of the different rows; with fewer, copies look made and not observed
COPIES_FROM = 20  # different inputs; among fewer, equal rows are separate observations

# Kinds of network. More rows can settle more weights, but a step costs rows × weights².
WEIGHTS, WEIGHTS_POWER, WEIGHTS_RANGE = 11, 0.48, (120, 1500)  # 11 × rows^0.48
WEIGHTS_PER_OUTPUT = 12  # about what a further output takes from the last hidden layer
WEIGHTS_PER_INPUT, LEAST_INPUTS = 14, 12  # more inputs would leave too few hidden units
DEEP_SHAPE, DEEP_SCALE = (1.5, 1, 1), 3.5  # large first weights find steps and kinks
SINE_SHAPE, SINE_SCALE = (1.4, 1), 1.5  # frequencies that start near one wave across the data
SINE_INPUTS = 1.5  # times the deep kind's; beyond, a broad layer takes its place
BROAD_UNITS, MOST_COMPONENTS = (8, 48), 128  # √rows units on principal components
BROAD_CLASS_PRIOR_SCALE, BROAD_CLASS_UNITS = 1 / 3, (16, 80)  # borders bear a weaker prior
MOST_LINEAR_INPUTS, SPARSE_INPUTS = 1500, 2  # a dense posterior's limit; times the deep kind's
SCREENING_ROWS = 4000  # enough to rank the inputs
SCREENING_MARGIN = 3  # times chance, by which a curve must beat a line: it has more freedom
MOST_SCREENED = 2000  # features that are compared at once; of more, the best alone go on
MOST_PAIRS, PAIR_MARGIN = 4, 4  # that join by their product; χ² beyond the largest by chance

# Wide networks, trained in minibatches. A rate is the root mean square change of a weight.
LEAST_WIDE_ROWS = 250  # with fewer, only the evidence keeps a network from overfitting
MOST_EXACT_CLASSES = 12  # a step on the exact curvature takes a backward pass for each class
WIDE_UNITS = (2000, 64), (inf, 128)  # up to so many rows, so many units in each of two layers
MOST_WIDE_INPUTS = 400  # their covariance is inverted again and again
STEPS, ALL_STEPS = (3, 32), 320  # in one number, and in all together
STEP_SHARPNESS, STEP_HEIGHT = 1.5, 0.5  # a step is nine tenths done between its two quantiles
STRAIGHT_WITHIN = 3.0  # standard deviations
STEPPED_SCALE, WIDE_SCALE, WIDE_LAST_SCALE = 4.0, 7.0, 0.05  # without steps, units must start sharp
WIDE_STEPS, LEAST_WIDE_STEPS, BATCH_ROWS = 400, 50, 128  # at 1,000 rows; both grow as √rows
STEPPED_EFFORT, WIDE_EFFORT, PILOT_EFFORT = 1.5, 1.0, 0.2  # times those steps
WIDE_RATE, RISING_STEPS, MOMENTUM = 5e-3, 20, 0.9  # the rise lets the momentum gather
WIDE_DECAY, AVERAGED_STEPS = 1.5, 33  # of the weights, times the rate; against the steps' jitter
WHITEN_EVERY, WHITEN_MEMORY = 25, 0.6  # steps between covariances, and the old one's share
WHITEN_DAMPING = 0.3  # of the mean variance, so that flat directions take no huge steps
WIDE_STOPS, WIDE_WORSE = 5, 1.15  # held-out error over the least so far, at which a trial ends
WIDE_ROUNDS = 3  # of new working targets between two stops, where values are censored
PILOT_UNITS, PILOT_ROWS = (64, 64), 512  # enough to rank the inputs
LEAST_RELEVANCE, RELEVANCE_POWER = 0.02, 0.75  # a short training may overlook an input
FINISHING_SHARE, FINISHING_RATE = 0.35, 2.5e-3  # of a stop's steps; the held-out rows must sink in
LEFT_OUT_FOLDS = 6  # that stand in for leaving single rows out
CLASS_PRECISION = 300  # parted classes have no curvature, and would be moderated to nothing
LAST_LAYER_WORK = 4e9  # multiply-adds for its posterior; beyond, Kronecker factors

# A Gaussian process, for the few rows on which the evidence has little to go on. Its priors are
# log-normal, each a usual value and the deviation of the log.
PROCESS_VALUES, PROCESS_INPUTS = 150, 30  # rows × targets; beyond, networks do better
PROCESS_ROWS = 8  # at so many rows, half of the weight is the process's whatever the stack says
FREQUENCIES, PROCESS_MEMBERS = 200, 4  # each member draws its own, and has one fold's lengths
OWN_PROCESSES = 3  # targets that each get their own lengths; the weights grow as their square
DETAIL_POWER = 4  # a third of the frequencies then come from the spectrum's highest 1%
USUAL_LENGTH, LENGTH_SPREAD = 3.0, 1.5  # times √inputs, at which a distance stays the same
SIGNAL_PRIOR, NOISE_PRIOR = (3.0, 2.5), (0.02, 3.0)  # variances
PROCESS_STEPS, PROCESS_STARTS = 30, ((1, 0.1), (4, 0.01))  # lengths so much shorter, such noise

# A trial. A strength is (how often γ counts in α, the cap on β × held-out squared error).
FREE_STEPS = 10  # under the weak first prior, so that the evidence has features to judge
SHARED_STEPS, OWN_STEPS = 12, 6  # with one precision for all inputs, then with one for each
STAGE_STEPS, MOST_STAGES = 8, 15  # a stage is four updates of α and β; more follow while they gain
USUAL, LOOSE = (1, 4), (1, 200)  # the evidence alone overfits, except on nearly exact data
STRICTER_WITH_NOISE = (1, 1.5), (2, 1), (4, 1)  # stacking chooses among all these stops
STRICTER_WITHOUT_NOISE = (2, inf), (4, inf), (8, inf)  # there is no β to cap
LINEAR, SPARSE_LINEAR = (1, inf), (2, 1.5)  # choosing inputs can overfit; one precision cannot
CAP_BINDS = 0.8  # of the cap; with β below it, a looser cap would change nothing
MOST_BETA = 1e10  # keeps β finite on exact data
FIRST_PRECISION, FIRST_PRECISION_WITH_NOISE = 0.3, 1.0  # weak, for weights of unit size
FIRST_BETA, FIRST_LINEAR_BETA = 30.0, 2.0  # a network must first bend before it is held back
FIRST_DAMPING, FIRST_LINEAR_DAMPING = 0.05, 1e-4  # per row; a linear problem needs none
LAST_LAYER_SCALE = 0.3  # so that a network starts near the mean
IDLE_INPUT_SQUARES = 1e-4  # the hyperprior's squared weight, which lets an input go right off
RELIABLE_ROWS = 1500  # from which a fold's error shows changes of a percent
LEAST_GAIN, LEVEL, CLEARLY_WORSE = 0.997, 0.995, 1.2  # ratios of held-out errors that end a trial
CHANCE_RISE = 3  # over √rows: how far a smaller fold's error may rise by chance
NOISE_FALL, NOISE_FALL_ROWS = 0.08, 40  # a stage must raise ln β by this, or by 40 / rows
EXACT_WORK_PER_ROW, EXACT_WORK = 1e5, (4e8, 4e9)  # multiply-adds; beyond, Kronecker factors

# Stacking
HEAT_ROWS = 200  # held-out rows, on which a kind of network must earn its further folds
HEAT_WEIGHTS = 500  # beside wide networks, the most for an exact one that does not lead
EXACT_GAIN, WIDE_GAIN = 0.01, 0.002  # the share of the stack's loss that it must save there
LEAST_SHARE = 0.07  # a kind that counts for less is not worth its members
STACKING_QUANTILE, FAR_MISS = 0.97, 6.0  # rows that all candidates miss by far should not decide
CONFIDENCE_PRIOR = 3.0  # or classes that were parted without error would make the model certain
EVENNESS_PRIOR = 2.0  # against leaning on one candidate
FIT_STEPS = 1000  # about what a fit takes in all; enough to repay compiling on any table

# Finishing: the most steps, and the gain in nats below which they end. Leave-one-out and refit
# need a true minimum, most of all where a single row counts for much.
FINISHING_FEW, FINISHING_MANY, FEW_ROWS = (40, 0.005), (24, 0.02), 4000
FINISHING_DAMPING, LINEAR_UPDATES = 10, 4  # the new rows move the minimum; a line cannot overfit
TRIAL_TIME, START_TIME, MEMBER_TIME, STAGE_TIME = 0.65, 0.35, 0.7, 0.6  # shares of a budget's rest

# Error bars
NOISE_FITS, NOISE_STEPS, NOISE_FREE_STEPS = 3, 24, 4  # a few small networks, averaged
NOISE_UNITS_POWER, NOISE_UNITS = 0.3, (2, 24)  # a variance takes far more rows than a mean does
NOISE_INPUTS, NOISE_ROWS = 12, 20_000  # likewise; and further rows change little
NOISE_GAMMA_MULTIPLIER = 1.5  # so that even noise stays flat
FIRST_DEGREES, FIRST_FACTOR = 6.0, 0.5  # assumed while the noise's shape is fitted
USUAL_DEGREES, DEGREES = 10, (3.0, 100.0)  # of Student's t, which needs over 2 to have a variance
FACTORS = 0.1, 10  # on the committee's variance, which held-out rows say little about
LUCK_ROWS = 5  # about how many rows' worth of luck the choices on the same errors take up
LUCK_GROUPS = 8  # likewise in groups, each of which errs as one
SKEW_SPREAD, SKEWS, SHIFT_SPREAD = 0.4, (-1.5, 1.5), 0.3  # few rows should leave errors symmetric
CENTRING_ROWS = 200  # at so many, the rows' mean and the fitted errors' shape count alike
HEAVIEST = 3  # times most rows' weight; however often a row counts, it shows one error
INPUT_POINTS = 128  # stand for the inputs' errors; fewer would blur a 95% interval
AVERAGED_AWAY, MOST_AVERAGED = 0.8, 0.5  # of one network's chance error, by others of its kind
SKETCH_ROWS = 400  # from which most of an error bar is noise, and a sketch will do for the rest
# Of a member's sketch, and of all together. They leave 1 to 2% of luck in a usual error bar.
LEAST_DIRECTIONS, ALL_DIRECTIONS = 8, 96
MANY_GAPS = 12  # in a column, from which the errors that they cause show in the noise

# Outliers
OUTLIER_DEVIATIONS = 8.0  # robust ones, of the held-out errors: no usual tail reaches so far
BEYOND_DOUBT = 4.0  # the model's own deviations at that row, which are large in a table's corners
MOST_OUTLIERS = 0.1  # of the rows; more than that is a long tail, not a few mistakes
DOMINANT_SHARE = 0.4  # of the squared error; slighter outliers do not repay new trials
OUTLIER_NEIGHBOURS, OUTLIER_ROUNDS = 4, 3  # a huge outlier can hide a smaller one
CHANCE_MEETINGS = 0.001  # far rows meet in threes, and more where they are likelier
OUTLIER_GAIN = 0.2  # in the log of the other rows' squared error, for the new trials to stand
OUTLIER_BANDS, BAND_ROWS = 10, 25  # of like predictions, since the noise may grow with them
EVENT_PILE = 0.25  # of the targets; if so many are one value, the others are events
ISOLATED, FEATURE_HEIGHT = 1.3, 100  # times most rows' spacing; deviations of a real peak
SLIP_RANGE, CODE_ODDS = 14, 100  # a slip's size spans e¹⁴; one value again and again is a code
TAIL_ODDS, LEAST_TAIL = 20, 5  # nats against slips, which are far commoner; rows that could show it
SLIP_IN_TAIL, LEAST_TAIL_WIDTH = 3, 0.25  # nats by which a value may miss a tail; of its offset
TAIL_UNITS, TAIL_STEPS, TAIL_ROWS = 3, 60, 5000  # few events settle few weights

# Stray inputs, which are named and left out of the comparison with a linear model
STRAY_ALARMS = 0.1  # for each table, if its tails were Pareto's; most are far lighter
STRAY_SHARE, MOST_STRAYS = 0.005, (3, 20)  # of the rows, within these; more are a group of rows
STRAY_TAIL = 3, 40  # least and most values that tell how heavy a tail is: the outer third
STRAY_PRIOR = 8, 0.3  # as if so many gaps had this mean, which for a Cauchy tail is 1

# Repeated units and time
UNIT_SHARE, UNIT_COLUMNS = 0.7, 12  # units for each different row; columns tried as varying
LEAST_UNITS, TELLING_SHARE = 5, 0.3  # values of one input, and their share of the units
RUNNING_ERRORS, LEAST_PERIOD_ROWS = 0.3, 45  # correlation of neighbours; rows to make three periods
STRUCTURE_FOLDS, LEAST_WIDENING = 4, 1.15  # fewer folds and one kind make the error a little high
LUCK_UNITS, PERIODS = 5, 10  # as `LUCK_ROWS`; two periods that are held out count as so many units

# The region of the data, and relevance
RANGE_MARGIN, REGION_SLACK = 0.05, 2.0  # on a column's range and on the largest squared distance
REGION_NUMBERS, REGION_ROWS_EACH = 100, 8  # with fewer rows, every new row would look unusual
COVER_AXES, COVER_ROWS, COVERED = 12, 5000, 0.99  # the last rows may be typos, far from all others
CLUSTER_ROWS, LEAST_CLUSTER, MOST_CLUSTERS = 5, 3, 100  # small enough to leave a hole open
LEAST_SLOPE, LEAST_RELATIVE_SLOPE = 0.3, 0.1  # what is flat in the data need not stay so
BENDING = 1.0  # radii of a ball, over which a departure grows as a parabola
HOLE_MARGIN = 0.15  # standard deviations beyond the balls, from which a row is marked
RELEVANCE_ROWS, RELEVANCE_CELLS = (100, 400), 40_000  # a wide table is judged on fewer rows
RELATED, MOST_RELATED = 0.3, 150  # unexplained share of a column's variance; features searched

# Long tables
SAMPLE_ROWS, SAMPLE_CELLS = (4000, 30_000), 6_000_000  # what trials can bear; twice that is long
SAMPLE_FOLDS = 2  # the trials only give starts
HELD_SHARE, HELD_GROUPS_SHARE = 0.05, 0.2  # a few groups need a larger share to be typical
CHECKED_ROWS = 0.4  # held-out rows that are looked at, for each row of the sample
SPLIT_TRIES = 8  # to leave half of each class to train on
RARE_CLASS_SHARE, RARE_CATEGORY_SHARE = 0.25, 0.1  # of a sample, at most, added for rare ones
GROWTH, LEAST_STAGE_ROWS = 4, 200_000  # on fewer rows a step is hardly quicker
STEPS_AT_MILLION, MOST_STAGE_STEPS = 9, 64  # the more rows seen, the less further ones move it
UPDATE_EVERY, LINEAR_STAGE_STEPS = 4, 3  # an update of α and β costs a further factorisation
STEP_IN_ROWS = 2_000_000  # a step's curvature and factorisation take as long as so many rows do
STAGE_GAIN = 0.003  # nats for each weight, against the ½ that chance in the rows is worth
UNDONE_FROM, DROPPED_FROM = 1.02, 1.5  # held-out error over that before, and over the best kind's
MUCH_HELD = 0.15  # of the rows; the last stage then has more to learn, and gets more steps
FLOAT32_BETA = 1e7  # beyond it, rounding would show beside the noise
POSTERIOR_ROWS, POSTERIOR_WORK = 200_000, 3e10  # by then the weights are nearly certain
OUTLIER_MARGIN, OUTLIER_SHARE = 4, 0.01  # times the sample's worst error; of all rows' squares
LEAST_GROUP = 3  # rows, from which a group that is missed as a whole is no run of mistakes
