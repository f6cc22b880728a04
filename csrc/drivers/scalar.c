/* One lane, for any processor. */
#include "../core/scalar.h"

#include "guess.h"

#define TRAIN ql_train_scalar
#define TEAM ql_team_scalar
#include "specialisations.h"
