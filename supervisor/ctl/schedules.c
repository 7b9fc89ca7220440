/* The commands on schedules. */
#include "supervisor/ctl/commands.h"
#include "supervisor/ctl/output.h"
#include "supervisor/ctl/table.h"

bool ctl_schedules(hm_ctl *ctl, hm_error *err)
{
    return ctl_connect(ctl, err) && hm_schedules(&ctl->result, ctl->client, err);
}

bool ctl_pause_schedule(hm_ctl *ctl, hm_error *err)
{
    return ctl_connect(ctl, err) &&
           hm_schedule_pause(&ctl->result, ctl->client, ctl_arg(ctl, 0), err);
}

bool ctl_resume_schedule(hm_ctl *ctl, hm_error *err)
{
    return ctl_connect(ctl, err) &&
           hm_schedule_resume(&ctl->result, ctl->client, ctl_arg(ctl, 0), err);
}

bool ctl_trigger_schedule(hm_ctl *ctl, hm_error *err)
{
    return ctl_connect(ctl, err) &&
           hm_schedule_trigger(&ctl->result, ctl->client, ctl_arg(ctl, 0), err);
}

void ctl_show_schedules(hm_ctl *ctl, hm_value result)
{
    static const ctl_column columns[] = {
        { "TOPIC", "topic", CELL_TEXT },     { "CRON", "cron", CELL_TEXT },
        { "ZONE", "timezone", CELL_TEXT },   { "OVERLAP", "overlap", CELL_TEXT },
        { "PAUSED", "paused", CELL_FLAG },   { "NEXT", "next", CELL_TIME },
        { "QUEUED", "queued", CELL_NUMBER }, { "SKIPPED", "skipped", CELL_NUMBER },
        { "RUNNING", "running", CELL_TEXT }, { 0 },
    };
    hm_array rows = hm_items(result);

    ctl_print_table(&ctl->arena, result, columns, "no schedules");
    HM_EACH (row, rows)
        if (hm_get(*row, "problem").type == HM_STRING)
            ctl_say("%s has stopped: %s", ctl_field(ctl, *row, "topic"),
                    ctl_field(ctl, *row, "problem"));
}

void ctl_show_triggered(hm_ctl *ctl, hm_value result)
{
    hm_array rows = hm_items(result);

    HM_EACH (row, rows)
        ctl_show_jid(ctl, *row);
}
