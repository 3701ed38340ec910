/* Finding out when built loads can be published, without searching the graph at each change.
 *
 * A group is one BUILT load, or several that are known to lie on cycles with each other. It waits
 * for its needs one at a time, and the one that it waits for now is its leader's blocker. Blockers
 * are the edges of a forest. A need that leads into the group's own tree closes a cycle, and the
 * groups along that become one. A group with no need left is ready. So each need is taken up once.
 *
 * Invariants, all under the assets lock
 * 1. A load has a parent in the forest exactly while it has a blocker, and that is the load on
 *    which the blocker is open. So the root of a tree is what all its loads are waiting for.
 * 2. A leader that joins another group keeps its blocker. So from any member, blockers lead to the
 *    leader without leaving the group.
 * 3. Each open need that leads out of a group is on its leader's list of pending needs.
 * 4. A group is dissolved before any member ends. So these pointers name only loads that have not
 *    ended, and their wants, and need no tracing. */
#include "assets/load.h"
#include "base/testing.h"

wisp_load *wisp__group_leader(wisp_load *load)
{
    for (wisp_load *next; (next = load->group.joined); load = load->group.joined) {
        wisp__step("load.graph_step");
        if (next->group.joined)
            load->group.joined = next->group.joined;
    }
    return load;
}

wisp_load *wisp__group_awaited(wisp_load *load)
{
    return (wisp_load *)((char *)wisp__tree_root(&load->node) - offsetof(wisp_load, node));
}

/* Drops the settled needs that it passes, so that no search reads them again. */
wisp__want *wisp__group_next_need(wisp_load *load, wisp__want *need_or_null)
{
    struct wisp__group *group = &wisp__group_leader(load)->group;
    wisp__want *need = need_or_null;
    if (!need)
        return group->pending;
    while (need->next_pending && !need->next_pending->load) {
        wisp__step("load.graph_step");
        need->next_pending = need->next_pending->next_pending;
    }
    if (!need->next_pending)
        group->last_pending = need;
    return need->next_pending;
}

void wisp__group_begin(wisp_load *load)
{
    WISP__CHECK(load->state == WISP__LOAD_BUILT && !load->group.blocker);
    load->group = (struct wisp__group){
        .last_member = load, .pending = load->needs, .last_pending = load->last_need};
    for (wisp__want *need = load->needs; need; need = need->next) {
        wisp__step("load.graph_step");
        need->next_pending = need->next;
    }
}

/* Both have a pending need: the one that is on the cycle. */
static void absorb(wisp_load *leader, wisp_load *other)
{
    struct wisp__group *group = &leader->group;
    other->group.joined = leader;
    group->last_member->group.next_member = other;
    group->last_member = other->group.last_member;
    group->last_pending->next_pending = other->group.pending;
    group->last_pending = other->group.last_pending;
}

bool wisp__group_advance(wisp_load *load)
{
    struct wisp__group *group = &load->group;
    if (group->blocker)
        return false;
    WISP__CHECK(!group->joined);
    for (wisp__want *need; (need = group->pending); group->pending = need->next_pending) {
        wisp__step("load.graph_step");
        if (!need->load)
            continue;
        if (wisp__group_awaited(need->load) != load) {
            wisp__tree_link(&load->node, &need->load->node);
            group->blocker = need;
            return false;
        }
        for (wisp_load *other = wisp__group_leader(need->load); other != load;
             other = wisp__group_leader(other->group.blocker->load))
            absorb(load, other);
    }
    return true;
}

void wisp__group_unblock(const wisp__want *want)
{
    wisp_load *leader = want->dependent ? wisp__group_leader(want->dependent) : NULL;
    if (leader && leader->group.blocker == want) {
        wisp__tree_cut(&leader->node);
        leader->group.blocker = NULL;
    }
}

wisp_load *wisp__group_dissolve(wisp_load *load)
{
    wisp_load *first = wisp__group_leader(load);
    if (!first->group.next_member)
        return NULL;
    for (wisp_load *member = first; member; member = member->next_found) {
        member->next_found = member->group.next_member;
        if (member->group.blocker)
            wisp__tree_cut(&member->node);
        member->group.blocker = NULL;
        wisp__group_begin(member);
    }
    return first;
}
